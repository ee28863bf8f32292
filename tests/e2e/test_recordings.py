"""What the model is given of the videos and sounds that people have."""

import json
import math
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from image_host import IMAGES, ImageHost
from recordings import COLOURS, GOLDEN, SMALL, accepted, ffmpeg, quarters, refusal, tone, upload

PICTURE = IMAGES / "square.webp"
BT709 = ["-vf", "scale=out_color_matrix=bt709,format=yuv420p", "-colorspace", "bt709"]


@pytest.fixture
def api(cluster):
    return cluster.serve("--no-workers", "--profile", "h3-ref")


def given(api, tmp_path, job, index=0):
    path = tmp_path / "given"
    path.write_bytes(api.http.get(f"/v1/videos/{job['id']}/inputs/{index}").raise_for_status().content)
    return path


def raw(path, *options):
    return subprocess.check_output(["ffmpeg", "-v", "error", "-i", path, *options, "-"])


def colours_of(path):
    """Of the four quarters of the first frame, as a player shows it."""
    pixels = raw(path, "-frames:v", "1", "-vf", "format=rgb24,scale=8:8:flags=neighbor", "-f", "rawvideo")
    return [tuple(pixels[3 * (8 * y + x) :][:3]) for y in (1, 6) for x in (1, 6)]


def is_near(colours, wanted, limit):
    return all(math.dist(got, want) < limit for got, want in zip(colours, wanted, strict=True))


def channels_of(path):
    samples = memoryview(raw(path, "-f", "f32le")).cast("f")
    return samples[::2], samples[1::2]


def strength(samples, hertz=440):
    """The amplitude of that tone in the second second."""
    part = samples[16000:48000]
    return abs(sum(value * math.e ** (2j * math.pi * hertz * at / 32000) for at, value in enumerate(part))) / 16000


def high_range(transfer):
    chain = f"zscale=tin=bt709:pin=bt709:t={transfer}:p=bt2020:m=bt2020nc:r=tv:npl=203:agamma=0,format=yuv420p10le"
    return ["-vf", chain, "-c:v", "libx265", "-tag:v", "hvc1", "-color_trc", transfer, "-color_primaries", "bt2020"]


def test_videos_keep_their_colours_and_their_length(api, tmp_path):
    forms = {
        "h264.mp4": BT709,
        "untagged.avi": ["-c:v", "mpeg4", "-q:v", "2"],
        "hevc.mov": [*BT709, "-c:v", "libx265", "-tag:v", "hvc1"],
        "vp9.webm": [*BT709, "-deadline", "realtime"],
        "full-range.mkv": ["-c:v", "mjpeg", "-q:v", "2"],
        "prores.mov": ["-c:v", "prores"],
        "fragmented.mp4": [*BT709, "-movflags", "frag_keyframe+empty_moov"],
        "pq.mp4": high_range("smpte2084"),
        "hlg.mov": high_range("arib-std-b67"),
    }
    for name, options in forms.items():
        job = accepted(upload(api, ffmpeg(tmp_path / name, *quarters(), *tone(), *options)))
        [reference] = job["references"]
        assert (reference["label"], reference["audio_label"]) == ("<Video 1>", "<Audio 1>"), name
        assert reference["seconds"] == pytest.approx(2.5, abs=0.1), name
        shown = given(api, tmp_path, job)
        assert is_near(colours_of(shown), COLOURS, 14), (name, colours_of(shown))
        assert strength(channels_of(shown)[1]) == pytest.approx(0.5, abs=0.03), name


def with_matrix(source, path, a, b, c, d):
    content = bytearray(source.read_bytes())
    at = content.index(b"tkhd") + 44
    content[at : at + 20] = struct.pack(">5i", *(value << 16 for value in (a, b, 0, c, d)))
    path.write_bytes(content)
    return path


def test_a_turned_mirrored_or_squeezed_video_is_as_a_player_shows_it(api, tmp_path):
    plain = ffmpeg(tmp_path / "plain.mp4", *quarters(1), *BT709)
    for matrix in [(0, 1, -1, 0), (0, -1, 1, 0), (-1, 0, 0, -1), (-1, 0, 0, 1), (1, 0, 0, -1), (0, 1, 1, 0)]:
        turned = with_matrix(plain, tmp_path / "turned.mp4", *matrix)
        job = accepted(upload(api, turned))
        width, height = map(int, job["references"][0]["size"].split("x"))
        assert (width > height) == (matrix[0] != 0)
        assert is_near(colours_of(given(api, tmp_path, job)), colours_of(turned), 10), matrix

    squeezed = ffmpeg(tmp_path / "squeezed.mp4", *quarters(1), "-vf", "scale=90:90,format=yuv420p")
    assert accepted(upload(api, squeezed))["references"] == accepted(upload(api, plain))["references"]


def counter(tmp_path, rate, frames, *options):
    """Frame n has one grey for n // 16 on its left, and one for n % 16 on its right."""
    grey = "8+16*if(lt(X,32),floor(N/16),mod(N,16))"
    source = f"color=s=64x64:r={rate},format=gbrp,geq=r='{grey}':g='{grey}':b='{grey}'"
    return ffmpeg(tmp_path / "counter.mkv", "-f", "lavfi", "-i", source, "-frames:v", frames, *options, "-c:v", "ffv1")


def numbers_in(path):
    pixels = raw(path, "-an", "-vf", "scale=4:1:flags=neighbor", "-pix_fmt", "gray", "-f", "rawvideo")
    return [16 * (left // 16) + right // 16 for left, right in zip(pixels[::4], pixels[3::4], strict=True)]


def test_frames_are_chosen_as_the_reference_pipeline_chooses_them(api, tmp_path):
    rows = [json.loads(line) for line in (GOLDEN / "geometry.jsonl").read_text().splitlines()]
    maps = [row for row in rows if row["kind"] == "frame_map" and len(row["expect"]["source_frames"]) >= 22]
    assert len(maps) > 5
    for row in (row for row in maps if row["frames"] <= 256):
        job = accepted(upload(api, counter(tmp_path, row["fps"], row["frames"]), num_frames=row["num_frames"]))
        assert numbers_in(given(api, tmp_path, job)) == row["expect"]["source_frames"], row["fps"]


def test_uneven_frames_keep_their_times_and_a_start_skips_ahead(api, tmp_path):
    # Twelve a second for a second, and then 48.
    times = ["-vf", "settb=1/1000,setpts='if(lt(N,12),N/12,1+(N-12)/48)/TB'", "-fps_mode", "passthrough"]
    uneven = counter(tmp_path, 48, 108, *times, "-enc_time_base", "1:1000")
    numbers = numbers_in(given(api, tmp_path, accepted(upload(api, uneven))))
    assert numbers[:24] == [number // 2 for number in range(24)]
    assert numbers[48] == pytest.approx(60, abs=1)

    job = accepted(upload(api, counter(tmp_path, 24, 250), start_time_seconds=4))
    assert numbers_in(given(api, tmp_path, job)) == list(range(96, 220))
    assert [warning["code"] for warning in job["warnings"]] == ["reference_cut"]


@pytest.mark.sanitized
def test_sounds_keep_their_pitch_their_level_and_their_sides(api, tmp_path):
    voice, quiet = "0.5*sin(2*PI*440*t)", "0.25*sin(2*PI*440*t)"
    cover = ["-i", PICTURE, "-map", "0", "-map", "1", "-c:v", "mjpeg", "-disposition:v", "attached_pic"]
    forms = {
        "mono.wav": (tone(rate=8000), 0.5, 0.5),
        "odd-rate.wav": ([*tone(rate=44101, channels=f"{voice}|{quiet}"), "-c:a", "pcm_s24le"], 0.5, 0.25),
        "song.mp3": ([*tone(channels=f"{voice}|0"), *cover], 0.5, 0),
        "memo.m4a": (tone(rate=48000), 0.5, 0.5),
        "fine.flac": (tone(rate=192000), 0.5, 0.5),
        "vorbis.ogg": (tone(rate=22050), 0.5, 0.5),
        "voice.opus": (tone(rate=48000), 0.5, 0.5),
        "browser.webm": (tone(rate=48000), 0.5, 0.5),
        "centre-of-surround.flac": (tone(channels=f"0|0|{voice}|0|0|0:c=5.1"), 0.354, 0.354),
    }
    for name, (options, *levels) in forms.items():
        job = accepted(upload(api, PICTURE, ffmpeg(tmp_path / name, *options)))
        assert job["references"][1]["label"] == "<Audio 1>", name
        assert job["references"][1]["seconds"] == pytest.approx(2.5, abs=0.1), name
        found = [strength(channel) for channel in channels_of(given(api, tmp_path, job, 1))]
        assert found == pytest.approx(levels, abs=0.03), name


def test_sounds_have_the_reference_pipelines_lengths(api, tmp_path):
    for line in (GOLDEN / "geometry.jsonl").read_text().splitlines():
        if (row := json.loads(line))["kind"] == "sound_size":
            source = ["-f", "lavfi", "-i", f"anullsrc=r={row['rate']},atrim=end_sample={row['samples']}"]
            job = accepted(upload(api, PICTURE, ffmpeg(tmp_path / "s.wav", *source), num_frames=row["num_frames"]))
            assert len(channels_of(given(api, tmp_path, job, 1))[0]) == row["expect"]["samples"], row


@pytest.mark.sanitized
def test_a_file_that_cannot_be_used_is_refused_with_its_cause(api, cluster, tmp_path):
    def written(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    noisy = ["-f", "lavfi", "-i", "testsrc2=s=160x90:d=4", "-pix_fmt", "yuv420p"]
    whole = ffmpeg(tmp_path / "whole.mp4", *noisy, "-movflags", "+faststart")
    halves = [ffmpeg(tmp_path / name, *noisy).read_bytes() for name in ("late-index.mp4", "whole.mkv")]
    external = whole.read_bytes().replace(b"url \0\0\0\1", b"alis\0\0\0\0").partition(b"mdat")[0][:-4]
    with ImageHost() as host:
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{host.url}/a.ts\n#EXT-X-ENDLIST\n"
        for path, words in [
            (written("list.m3u8", playlist), "playlist"),
            (written("concat.mp4", f"ffconcat version 1.0\nfile {whole}\n"), "playlist"),
            (written("external.mov", external), "points to other files"),
            (ffmpeg(tmp_path / "flash.flv", *noisy), "no format that is read here"),
            (written("notes.mp4", "These are my notes. " * 100), "no format that is read here"),
            (ffmpeg(tmp_path / "old.avi", *noisy, "-c:v", "msmpeg4v2"), "msmpeg4v2"),
            (written("cut.mp4", whole.read_bytes()[: whole.stat().st_size // 2]), "cut short"),
            *((written(f"half{index}", half[: len(half) // 2]), "cut short") for index, half in enumerate(halves)),
            (ffmpeg(tmp_path / "short.mp4", *quarters(0.5), *BT709), "at least 0.92 s"),
            (ffmpeg(tmp_path / "strip.mp4", *quarters(1), "-vf", "crop=160:20"), "outside 1:4 to 4:1"),
            (ffmpeg(tmp_path / "vast.mkv", "-f", "lavfi", "-i", "color=s=8192x8192:d=0.04", "-c:v", "mjpeg"), "8K"),
        ]:
            error = refusal(upload(api, PICTURE, path))
            assert (error["code"], error["param"]) == ("invalid_media", "references[1]"), path.name
            assert words in error["message"], path.name
        assert host.paths == []
    assert cluster.stored("jobs/*") == []


def peak_mebibytes(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


@pytest.mark.alone
def test_twenty_large_uploads_at_once_are_not_held_in_memory(api, tmp_path):
    large = ffmpeg(tmp_path / "large.mp4", *quarters(), *BT709)
    with large.open("ab") as file:
        file.write(struct.pack(">I4s", 100_000_000, b"free"))
        file.truncate(file.tell() + 100_000_000 - 8)
    body = tmp_path / "body.json"
    with body.open("wb") as file:
        file.write(json.dumps(SMALL).encode()[:-1] + b', "references": "data:video/mp4;base64,')
        file.flush()
        subprocess.run(["base64", "-w0", large], stdout=file, check=True)
        file.write(b'"}')
    before = peak_mebibytes(api.process)

    def send(number):
        with (body if number % 5 == 0 else large).open("rb") as file:
            if number % 5 == 0:
                return api.http.post("/v1/videos", content=file, timeout=300)
            return api.http.post("/v1/videos", data=SMALL, files={"references": file}, timeout=300)

    with ThreadPoolExecutor(20) as pool:
        jobs = [accepted(reply) for reply in pool.map(send, range(20))]

    assert peak_mebibytes(api.process) - before < 100  # One upload's worth.
    for job in jobs:
        api.http.delete(f"/v1/videos/{job['id']}").raise_for_status()
