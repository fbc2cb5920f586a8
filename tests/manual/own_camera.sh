#!/usr/bin/env bash
# Measures what the camera recipes gain, on a camera that FFmpeg makes and our simulation has never seen.
#   tests/manual/own_camera.sh FOLDER FIRST.mp4 SECOND.mp4 TEST.mp4
# The three are well-lit clips from one camera. The last is only scored.
set -eo pipefail
streamer=${STREAMER:-streamer}
# Dim towards the edges, under a yellowish lamp, with a lifted black, weak colour, noise and compression.
night="vignette=0.6,format=gbrp,curves=r='0/0.03 0.5/0.13 1/0.36':g='0/0.02 0.5/0.12 1/0.33':b='0/0.04 0.5/0.09 1/0.22'"
night+=",format=yuv420p,eq=saturation=0.8,noise=alls=5:allf=t"

record() { ffmpeg -v error -y -i "$1" -an -vf "$2" -preset veryfast -crf "$3" "$4"; }
mkdir -p "$1"/{camera,camera-unpaired}/{dark,lit}
for take in 2 3; do
    record "${!take}" null 16 "$1/camera/lit/$take.mp4"
    record "${!take}" "$night" 22 "$1/camera/dark/$take.mp4"
done
record "$4" null 16 "$1/truth.mp4"
record "$4" "$night" 22 "$1/test.mp4"
cd "$1"
cp camera/lit/2.mp4 camera-unpaired/lit/
cp camera/dark/3.mp4 camera-unpaired/dark/

for recipe in camera camera-unpaired; do
    time $streamer train $recipe --data $recipe
done
$streamer evaluate test.mp4 truth.mp4 --metrics psnr,flicker-error --sheet sheet.jpg --overwrite \
    --model dadnet --model runs/camera/best.safetensors --model runs/camera-unpaired/best.safetensors
