"""What FFmpeg's own programs say of a clip."""

import json
import subprocess


def probe(path):
    output = subprocess.check_output(["ffprobe", "-v", "error", "-show_streams", "-show_format", "-of", "json", path])
    found = json.loads(output)
    return {stream["codec_type"]: stream for stream in found["streams"]} | {"format": found["format"]}


def save(folder, content):
    path = folder / "clip.mp4"
    path.write_bytes(content)
    return path


def decode(content, *options):
    """Any complaint of the decoders fails the test."""
    command = ["ffmpeg", "-v", "error", "-i", "-", *options, "-"]
    result = subprocess.run(command, input=content, capture_output=True, check=True)
    assert result.stderr == b""
    return result.stdout


def pictures(content, size=64 * 64):
    """Each frame's luma."""
    raw = decode(content, "-f", "rawvideo", "-pix_fmt", "yuv420p", "-fps_mode", "passthrough")
    return [raw[start : start + size] for start in range(0, len(raw), size * 3 // 2)]


def packets(content, track):
    """The checksum of each packet as it is stored, in the order of the file."""
    lines = decode(content, "-map", f"0:{track}", "-c", "copy", "-f", "framecrc").decode().splitlines()
    return [line.split(", ")[5] for line in lines if not line.startswith("#")]


def sound(content):
    """The left channel."""
    return memoryview(decode(content, "-f", "f32le")).cast("f")[::2]
