"""Measures the engine, whole requests, the encoder and the peer, one after the other, and writes one JSON file.

It needs a build, redis-server, ffmpeg, httpx, redis and websockets; and for the peer what diffusers_dit.py needs.
"""

from __future__ import annotations

import argparse
import contextlib
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from cluster import BIN, Api, Cluster, Json, wait_for
from websockets.sync.client import connect

WORKLOADS = {"Q": "448x256x243", "F": "1344x768x124"}
LONGEST = "1344x768x362"
SEGMENT = "1920x1088x121"  # DreamVerse's, for LTX-2.
MODES = {name: ["--precision", name] for name in ("bf16", "fp8", "int8")}
MODES["all_int8"] = [*MODES["int8"], "--attention-precision", "int8", "--decoder-precision", "int8"]
PARTS = ["engine", "lifelike", "harsh", "service", "eight_steps", "skipping"]
PARTS += ["references", "loras", "queued", "portable", "share", "loading", "encoder", "peer"]
PATIENCE_SECONDS = 900
TRACER = BIN.parent / "lib/libkernel_trace.so"
CHUNK_MS = 450  # An H200 takes a little longer over each of F's seven chunks.
IDLE_REACH = 0.15  # Seconds. That takes in a job's last frames, and the next one's prompt and first kernels.


def output_of(*command: str | Path) -> Json:
    answer: Json = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return answer


def fields_of(workload: str) -> Json:
    size, _, frames = WORKLOADS.get(workload, workload).rpartition("x")
    return {"size": size, "num_frames": int(frames)}


def new_prompt() -> str:
    return f"A blacksmith hammers a glowing horseshoe, take {time.time_ns()}."


def time_request(api: Api, workload: str, directives: str = "", **fields: object) -> Json:
    began = time.perf_counter()
    request = fields_of(workload) | fields | {"prompt": new_prompt() + directives}
    reply = api.http.post("/v1/videos", json=request, headers={"Prefer": "wait"}, timeout=PATIENCE_SECONDS)
    seconds = time.perf_counter() - began
    job = api.get(f"/admin/api/jobs/{reply.raise_for_status().json()['id']}")
    if job["status"] != "completed":
        raise RuntimeError(f"a request failed: {job['error']}")
    megabytes = len(api.http.get(f"/v1/videos/{job['id']}/content").raise_for_status().content) / 1e6
    return {
        "post_to_completed": seconds,
        "last_frame_to_completed": job["stage_seconds"]["finalize"],
        "file_mb": megabytes,
    }


def time_handovers(api: Api, workload: str, count: int) -> Iterator[tuple[float, Json]]:
    """Of jobs that are queued together: the moment of each later one's grant, and its times, by Redis's clock."""
    requests = [fields_of(workload) | {"prompt": new_prompt()} for _ in range(1 + count)]
    jobs = [api.http.post("/v1/videos", json=request).raise_for_status().json()["id"] for request in requests]
    for job in jobs:
        if error := api.await_end(job, PATIENCE_SECONDS)["error"]:
            raise RuntimeError(f"a request failed: {error}")
    times = [{event["type"]: event["at"] / 1000 for event in api.history(job)} for job in jobs]
    for earlier, later in itertools.pairwise(times):
        grant = later["granted"]
        yield (
            grant,
            {"grant_to_next_grant": grant - earlier["granted"], "release_to_next_grant": grant - earlier["left_gpu"]},
        )


def idle_around(moment: float, trace: str) -> Json:
    """The gaps between the trace's kernels that begin within IDLE_REACH of the moment."""
    kernels = sorted([int(time) / 1e9 for time in line.split()[:2]] for line in trace.splitlines())
    ends = itertools.accumulate((end for _, end in kernels), max)
    gaps = [
        max(0, start - end)
        for end, (start, _) in zip(ends, kernels[1:], strict=False)
        if abs(end - moment) < IDLE_REACH
    ]
    return {"gpu_idle": sum(gaps), "longest_gap": max(gaps)} if gaps else {}


def time_segments(api: Api, workload: str, count: int) -> Iterator[Json]:
    """Those that continue another. Each one's prompt is sent when the one before has arrived whole."""
    with connect(api.url.replace("http", "ws") + "/ws", proxy=None, max_size=None) as socket:

        def play(message: Json) -> Json:
            began = time.perf_counter()
            socket.send(json.dumps(message))
            arrivals = []
            while True:
                received = socket.recv(PATIENCE_SECONDS)
                if isinstance(received, bytes):
                    arrivals += [time.perf_counter() - began] if b"moof" in received else []
                elif (kind := json.loads(received)["type"]) == "error":
                    raise RuntimeError(f"a session failed: {received}")
                elif kind == "prompt_sources_blocked":
                    return {"prompt_to_first_fragment": arrivals[0], "prompt_to_last_fragment": arrivals[-1]}

        opening = {"type": "session_init_v2", "curated_prompts": [new_prompt()], "generation_segment_cap": 0}
        play(opening | fields_of(workload))
        for _ in range(count):
            yield play({"type": "append_prompt", "prompt": new_prompt()})


def medians(samples: list[Json]) -> Json:
    return {name: statistics.median(sample[name] for sample in samples if name in sample) for name in samples[0]}


def warm_medians(samples: list[Json]) -> Json:
    """The first sample also prepares for its size, and is given apart."""
    return medians(samples[1:]) | {"first": samples[0]}


@contextlib.contextmanager
def served(flags: list[str], profile: str = "fast-h3", **environment: str) -> Iterator[tuple[Api, float]]:
    """The profile on one GPU, and the seconds that it took to be ready."""
    with tempfile.TemporaryDirectory(prefix="backlot-bench-") as folder:
        cluster = Cluster(Path(folder), [*flags, "--profile", profile, "--group-size", "1", "--groups", "1"], lease=10)
        try:
            began = time.perf_counter()
            api = cluster.serve("--session-seconds", "86400", **environment)
            wait_for(lambda: api.groups("ready"), "the model to load", PATIENCE_SECONDS)
            yield api, time.perf_counter() - began
        finally:
            for node in cluster.nodes:
                node.terminate()  # Which waits for the GPU's memory to be free.
            cluster.close()


def time_service(flags: list[str], workloads: list[str], repeats: int, profile: str = "fast-h3") -> Json:
    with served(flags, profile) as (api, start_to_ready):
        report: Json = {"start_to_ready": start_to_ready}
        for workload in workloads:
            report[workload] = warm_medians([time_request(api, workload) for _ in range(1 + repeats)])
        return report | {"live": warm_medians(list(time_segments(api, workloads[-1], 1 + repeats)))}


def time_profile(flags: list[str], profile: str, workload: str, count: int, **fields: object) -> Json:
    with served(flags, profile) as (api, _):
        return medians([time_request(api, workload, "", **fields) for _ in range(count)])


def time_queued(flags: list[str], workloads: list[str], repeats: int) -> Json:
    """With every kernel traced, which slows launches a little. A CPU has none, and gets no idle times."""
    with tempfile.NamedTemporaryFile("r") as file:
        with served(flags, CUDA_INJECTION64_PATH=str(TRACER), KERNEL_TRACE=file.name) as (api, _):
            handovers = {workload: list(time_handovers(api, workload, 1 + repeats)) for workload in workloads}
        trace = file.read().rpartition("\n")[0]  # The last line may be cut short.
    return {
        workload: warm_medians([times | idle_around(grant, trace) for grant, times in samples])
        for workload, samples in handovers.items()
    }


def time_real_pictures(clip: Path, workload: str, repeats: int) -> Json:
    """The null backend plays the clip to the service, at the pace of the engine's decoder."""
    fields = fields_of(workload)
    with tempfile.NamedTemporaryFile(suffix=".yuv") as recording:
        frames = ["-an", "-s", fields["size"], "-frames:v", str(fields["num_frames"]), "-pix_fmt", "yuv420p"]
        decode = ["ffmpeg", "-v", "error", "-y", "-stream_loop", "-1", "-i", str(clip), *frames, recording.name]
        subprocess.run(decode, check=True)
        with served(["--backend", "null", "--model", recording.name]) as (api, _):
            samples = [time_request(api, workload, f" chunk_ms={CHUNK_MS}") for _ in range(1 + repeats)]
    return warm_medians([{"last_frame_to_completed": sample["last_frame_to_completed"]} for sample in samples])


def measurements(options: argparse.Namespace) -> Iterator[tuple[str, str, Callable[[], Json]]]:
    """Each one's part, its name in the report, and what takes it."""
    model = ["--model", options.model] if options.model else ["--synthetic-weights"]
    repeats = ["--repeats", str(options.repeats)]
    engine = partial(output_of, BIN / "backlot", "bench", "engine", *model, "--json")
    stages = ["--fast", "--workloads", ",".join(options.workloads), *repeats]
    kernel = ["--sparse-kernel", options.sparse_kernel]
    largest = options.workloads[-1]
    lifelike = ["--fast", "--workloads", largest, *repeats, "--prompt-tokens", "1000", "--sharp-attention"]
    harsh = ["--workloads", options.workloads[0], "--repeats", "1", "--sharp-attention", "--loud-channels"]
    referenced = [largest + "+iii", largest + "+v"]
    with_references = ["--workloads", ",".join(referenced), *repeats, "--only-times"]
    with_lora = ["--fast", "--workloads", largest, *repeats, "--lora-rank", "64", "--only-times"]
    for mode in options.modes:
        flags = [*MODES[mode], *kernel]
        yield "engine", f"engine_{mode}", partial(engine, *flags, *stages)
        yield "lifelike", f"lifelike_{mode}", partial(engine, *flags, *lifelike)
        yield "harsh", f"harsh_{mode}", partial(engine, *flags, *harsh)
        yield "references", f"references_{mode}", partial(engine, *flags, *with_references)
        yield "loras", f"loras_{mode}", partial(engine, *flags, *with_lora)
        flags += model
        yield "service", f"service_{mode}", partial(time_service, flags, options.workloads, options.repeats)
        yield "eight_steps", f"eight_steps_{mode}", partial(time_profile, flags, "fast-h3-8", largest, options.repeats)
        skipping = partial(time_profile, flags, "h3", largest, 1, step_skipping=True, num_inference_steps=50)
        yield "skipping", f"skipping_{mode}", skipping
    queued = [*model, *MODES[options.modes[-1]], *kernel]
    yield "queued", "queued", partial(time_queued, queued, options.workloads, options.repeats)
    longest = largest if options.model else LONGEST
    share = ["--fast", *kernel, "--share-of", "4", "--workloads", longest, "--repeats", "1"]
    yield "share", "share_of_four", partial(engine, *share)
    yield "loading", "loading", partial(engine, "--load-gib", str(options.load_gib), *repeats)
    if options.clip:
        encoder = partial(output_of, BIN / "backlot", "bench", "encoder", options.clip, *repeats, "--json")
        yield "encoder", "encoder", encoder
        real_pictures = partial(time_real_pictures, options.clip, largest, options.repeats)
        yield "encoder", "real_pictures", real_pictures
    if not options.no_peer:
        peer = [sys.executable, str(Path(__file__).with_name("diffusers_dit.py")), "--compile", *repeats]
        yield "peer", "diffusers", partial(output_of, *peer, "--workloads", *options.workloads)
        yield "references", "diffusers_references", partial(output_of, *peer, "--workloads", *referenced)
    yield "portable", "engine_portable", partial(engine, "--sparse-kernel", "portable", *stages)
    yield from (("ltx2", *each) for each in ltx2_measurements(options, repeats))


def ltx2_measurements(options: argparse.Namespace, repeats: list[str]) -> Iterator[tuple[str, Callable[[], Json]]]:
    model = ["--model", options.ltx2_model] if options.ltx2_model else ["--synthetic-weights"]
    segment = options.workloads[-1] if options.ltx2_model else SEGMENT
    engine = partial(output_of, BIN / "backlot", "bench", "engine", "--profile", "ltx-2", *model, *repeats, "--json")
    for mode in options.modes:
        flags = MODES[mode][:4]  # It has no --decoder-precision.
        yield f"ltx2_engine_{mode}", partial(engine, *flags, "--workloads", segment)
        yield f"ltx2_service_{mode}", partial(time_service, [*flags, *model], [segment], options.repeats, "ltx-2")
    yield "ltx2_share_of_four", partial(engine, "--share-of", "4", "--workloads", segment)
    if not options.no_peer:
        yield (
            "ltx2_diffusers",
            partial(output_of, sys.executable, Path(__file__).with_name("diffusers_ltx2.py"), *repeats),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output", type=Path, help="the JSON file, which is written again after each part")
    parser.add_argument("--model", help="a checkpoint (default: the full-size model, with random weights)")
    parser.add_argument("--ltx2-model", help="the same for LTX-2, which then takes the last workload")
    parser.add_argument("--parts", nargs="+", choices=[*PARTS, "ltx2"], default=PARTS, help="default: all of H3's")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES), help="the last is also queued")
    parser.add_argument("--workloads", nargs="+", default=list(WORKLOADS), help="the last is also live")
    parser.add_argument("--sparse-kernel", default="auto", help="for every part but portable (default: auto)")
    parser.add_argument("--load-gib", type=float, default=20, help="the size of the loaded checkpoint (default: 20)")
    parser.add_argument("--clip", type=Path, help="real pictures for the encoder, which is left out without them")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-peer", action="store_true", help="leave out compiled diffusers")
    options = parser.parse_args()
    if "encoder" in options.parts and not options.clip:
        print("left out: encoder, which needs --clip", file=sys.stderr)

    report: Json = {"version": 1}
    failed = []
    for part, name, measure in measurements(options):
        if part not in options.parts:
            continue
        try:
            report[name] = measure()
        except Exception as error:  # The other parts are still worth their GPU time.
            report[name] = {"error": repr(error)}
            failed.append(name)
        options.output.write_text(json.dumps(report, indent=1) + "\n")
        print(f"{'failed' if name in failed else 'measured'}: {name}", file=sys.stderr)
    if failed:
        sys.exit(f"not measured: {', '.join(failed)}; {options.output} has the rest")


if __name__ == "__main__":
    main()
