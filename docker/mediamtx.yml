rtspTransports: [tcp] # UDP does not pass through Docker's mapping of ports
rtmp: no
srt: no
webrtc: no

authInternalUsers:
  - user: streamer
    pass: "sha256:unset" # matches nothing; compose.yaml puts STREAMER_TOKEN in its place
    permissions: [{action: publish}, {action: read}]

paths:
  all_others:
