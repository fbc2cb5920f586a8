# Sourced from the repository's root, as root on Debian: installs what the live tests run against.

# The libraries are those that OpenCV's wheel expects of a desktop.
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    chromium chromium-driver firefox-esr nginx-light vlc-bin vlc-plugin-base ffmpeg \
    xvfb xdotool openssl libgl1 libglib2.0-0 libsm6 libxext6 >/dev/null

export MEDIAMTX=$PWD/.venv/mediamtx/bin/mediamtx
if [ ! -x "$MEDIAMTX" ]; then
    micromamba create -y -q -p "$PWD/.venv/mediamtx" -c conda-forge "mediamtx=1.17"
fi

# Debian 12 has no package of Firefox's driver.
export GECKODRIVER=$PWD/.venv/geckodriver/bin/geckodriver
if [ ! -x "$GECKODRIVER" ]; then
    micromamba create -y -q -p "$PWD/.venv/geckodriver" -c conda-forge geckodriver
fi
