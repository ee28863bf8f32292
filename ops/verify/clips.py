"""Frames and sound as a small MP4, for the page."""

import subprocess

from verify.case import FPS, SAMPLE_RATE, CannotVerify, Case


def as_mp4(case: Case, source: str, action: str) -> bytes:
    media = case.read(source, action)
    sound, clip = case.folder / "sound.raw", case.folder / "clip.mp4"
    media["sound"].T.tofile(sound)
    pictures = f"-f rawvideo -pix_fmt yuv420p -s {case.size[0]}x{case.size[1]} -r {FPS} -i -"
    samples = f"-f f32le -ar {SAMPLE_RATE} -ac 2 -i"
    codecs = "-c:v libx264 -preset fast -crf 20 -c:a aac -colorspace bt709 -color_primaries bt709 -color_trc bt709"
    command = [*f"ffmpeg -v error -y {pictures} {samples}".split(), str(sound), *codecs.split(), str(clip)]
    done = subprocess.run(command, input=media["frames"].tobytes(), capture_output=True, check=False)
    if done.returncode != 0:
        raise CannotVerify(f"ffmpeg could not encode a clip: {done.stderr.decode(errors='replace').strip()}")
    return clip.read_bytes()
