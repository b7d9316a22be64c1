"""Measures the table of docs/performance.md: ``make bench``, or ``make bench PARTS="peers"``."""

import argparse
import os
import platform
import tempfile

import against_peers
import capture_cost
import crowded_folder
import gpu_traces
import in_browser
import listing
import many_operators
import nsight_export
import psutil
import reopening
import views
import whatif_speed
import windows

import reports

PARTS = {
    "peers": against_peers.peers,
    "pytorch": against_peers.pytorch_peers,
    "million": gpu_traces.million,
    "parallel": gpu_traces.parallel,
    "operators": many_operators.figures,
    "nsight": nsight_export.figures,
    "job": gpu_traces.job,
    "views": views.figures,
    "replay": whatif_speed.figures,
    "tabs": gpu_traces.other_tabs,
    "scaling": against_peers.scaling,
    "huge": against_peers.huge_xplane,
    "reopening": reopening.figures,
    "report": reports.figures,
    "crowded": crowded_folder.figures,
    "windows": windows.figures,
    "browser": in_browser.figures,
    "listing": listing.figures,
    "capture": capture_cost.figures,
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Time opclock against its targets.")
    parser.add_argument(
        "parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all but huge"
    )
    # That one needs about 10 GB of memory.
    chosen = parser.parse_args().parts or [part for part in PARTS if part != "huge"]
    if unknown := set(chosen) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")
    os.environ.update(
        NO_GCE_CHECK="true", AWS_EC2_METADATA_DISABLED="true", TF_CPP_MIN_LOG_LEVEL="3"
    )
    # An installed package has its bytecode, as the peers do.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print(
        f"{platform.machine()}, {psutil.cpu_count()} cores, load {psutil.getloadavg()[0]:.1f}, "
        f"Python {platform.python_version()}\n"
    )
    print("| What | Target | Measured | Met |\n|---|---|---|---|")
    for part in chosen:
        with tempfile.TemporaryDirectory() as cache:
            os.environ["OPCLOCK_CACHE"] = cache
            for what, target, measured, is_met in PARTS[part]():
                verdict = "Too noisy to tell" if is_met is None else "Yes" if is_met else "**No**"
                print(f"| {what} | {target} | {measured} | {verdict} |", flush=True)


if __name__ == "__main__":
    main()
