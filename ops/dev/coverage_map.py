"""Which checks bear on which paths, for `ops/test PATH...`."""

from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

ENGINE = "workers/engine workers/models/h3 workers/models/ltx2"

# For a path: the folders of tests/ whose suites to run, and the files tests/e2e/test_NAME.py.
# The longest path that fits applies, and a folder has the rows below it too.
CHECKS = {
    "scheduler/base": ("scheduler storage api/request", "api"),
    "scheduler/job": ("scheduler storage api/request", "api records releases families ltx2 mixed_releases"),
    "scheduler/models": ("scheduler api/request workers/contract", "families ltx2 profiles"),
    "scheduler/models/h3.cpp": ("scheduler api/request workers/contract", "api profiles schema manual speedups"),
    "scheduler/models/ltx2.cpp": ("scheduler api/request workers/contract actors", "ltx2"),
    "scheduler/models/prompts": ("", "enhancement"),
    "scheduler/policy": ("scheduler simulation", "scheduling profiles"),
    "storage/redis": ("storage simulation", "redis redis_failover records admin sequences batches backups packing"),
    "storage/jobs": ("storage simulation", "redis records deleting assets packing lists job_counts usage"),
    "storage/backup": ("", "backups"),
    "storage/objects": ("storage", "s3 store_faults deleting"),
    "workers/contract": ("workers workers/contract", "families ltx2"),
    "workers/group": ("workers", "ranks"),
    "workers/rank": ("workers workers/contract", "ranks families"),
    "workers/media": ("workers ops", "sound extensions keyframes photos formats qualify"),
    "workers/media/recording": ("", "recordings references"),
    "workers/text": ("workers", ""),
    "workers/tensor": (ENGINE, "clients"),
    "workers/tensor/nvidia_interface.hpp": ("workers/engine", "nvidia_kernels"),
    "workers/engine": (ENGINE, "clients"),
    "workers/models/h3": ("workers/contract workers/models/h3", "clients adapters speedups references loras"),
    "workers/models/ltx2": ("workers/models/ltx2", "ltx2_engine"),
    "workers/models/null": ("workers/contract", "families ltx2"),
    "actors/runtime": ("actors", "admin api tenants"),
    "actors/control": ("simulation storage", "scheduling deleting large_fleet"),
    "actors/worker": ("actors simulation", "failover store_faults loras ltx2 takes"),
    "actors/workflow": ("actors simulation", "extensions live_faults ltx2 sequences formats"),
    "api": ("api", "api access tenants"),
    "api/openapi.yaml": ("", "schema"),
    "api/access": ("api", "access browsers keys tenants tokens"),
    "api/admin": ("", "admin bulk_actions console_jobs job_counts"),
    "api/assets": ("", "assets"),
    "api/batches": ("", "batches"),
    "api/http": ("api", "api"),
    "api/ingest": ("api/request", "keyframes photos references recordings"),
    "api/live": ("api", "live live_fields live_rewriter ltx2 tenants"),
    "api/loras": ("", "loras"),
    "api/metrics": ("", "metrics"),
    "api/minimax": ("", "minimax references"),
    "api/outbound": ("api", "keyframes"),
    "api/pages": ("", "console console_jobs first_minutes"),
    "api/pages/schema.cpp": ("", "schema families"),
    "api/pages/common": ("", "console console_jobs studio_create studio_library studio_live"),
    "api/pages/studio": ("", "studio_create studio_library studio_live"),
    "api/prompts": ("", "enhancement live_rewriter minimax"),
    "api/request": ("api/request", "dialects references ltx2 peers"),
    "api/sequences": ("", "sequences"),
    "api/usage": ("", "usage"),
    "api/videos": ("", "api lists repeats extensions assets takes formats"),
    "api/videos/model_info.cpp": ("", "peers"),
    "api/webhooks": ("api", "webhooks"),
    "ops/backlot/batch": ("ops", "batch_command"),
    "ops/backlot/cli": ("", "commands manual profiles families render_command"),
    "ops/backlot/client": ("ops", "admin commands batch_command render_command bulk_actions qualify command_retries"),
    "ops/backlot/doctor": ("actors", "doctor"),
    "ops/backlot/film": ("ops", "render_command"),
    "ops/backlot/service": ("actors", "commands profiles weights ltx2 shortages"),
    "ops/backlot/videos": ("", "videos_command"),
    "ops/bench": ("", "bench chaos cluster large_fleet redis_failover packing lists tenants"),
    "ops/build-nvidia-kernels": ("workers/engine", "nvidia_kernels"),
    "ops/clients": ("", "python_client python_package python_retries"),
    "ops/deploy": ("", "deployment_files kubernetes kubernetes_redis launchers metrics"),
    "ops/dev": ("", "dev_tools"),
    "ops/dev/requirements/nvidia.txt": ("workers/engine", "nvidia_kernels"),
    "ops/dev/requirements/peers.txt": ("", "peers"),
    "ops/examples": ("", "render_command"),
    "ops/nvidia-kernels": ("workers/engine", "nvidia_kernels"),
    "ops/pull-model": ("", "pull_model"),
    "docs": ("", "manual"),
    "docs/python.md": ("", "manual python_package"),
    "README.md": ("", "manual"),
}


@dataclass
class Selection:
    suites: set[str] = field(default_factory=set)
    test_files: set[str] = field(default_factory=set)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + "/")


def checks_for(path: str) -> Selection | None:
    """Nothing for a path that may bear on anything, such as a build file. `path` is relative to the root."""
    file = Path(path)
    if is_within(path, "tests"):
        folder = file if (ROOT / file).is_dir() else file.parent
        if file.match("test_*.py") or folder.name in ("e2e", "demo_model", "verify"):
            return Selection(test_files={path if file.match("test_*.py") else str(folder)})
        return Selection({str(folder.relative_to("tests"))}) if any((ROOT / folder).glob("*_test.cpp")) else None
    if is_within(path, "ops/demo-model") or is_within(path, "ops/models/demo"):
        return Selection(test_files={"tests/demo_model"})
    if is_within(path, "ops/verify") or path == "ops/verify-model" or file.match("workers/models/h3/stages*"):
        return Selection(test_files={"tests/verify"})

    above = sorted((row for row in CHECKS if is_within(path, row)), key=len)[-1:]
    rows = [CHECKS[row] for row in CHECKS if row in above or is_within(row, path)]
    if not rows or file.name == "CMakeLists.txt" or file.suffix == ".cmake":
        return None
    return Selection(
        {suite for suites, _ in rows for suite in suites.split()},
        {f"tests/e2e/test_{name}.py" for _, names in rows for name in names.split()},
    )


def select(paths: list[str]) -> Selection | None:
    """Nothing means everything."""
    found = [selection for selection in map(checks_for, paths) if selection]
    if not paths or len(found) < len(paths):
        return None
    return Selection(
        {suite for each in found for suite in each.suites}, {file for each in found for file in each.test_files}
    )
