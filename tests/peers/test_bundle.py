"""A real bundle, unpacked in another place and run beside PyTorch."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_bundle_runs_with_the_machines_glibc_and_with_its_own(tmp_path):
    def report_of(only):
        words = ["--only", only, "--python", sys.executable, "--budget", "3600"]
        subprocess.run(["clnet-bundle/run", *words], cwd=tmp_path, check=True)
        return (tmp_path / "clnet-report.md").read_text()

    archive = tmp_path / "bundle.tar.gz"
    subprocess.run([ROOT / "tools/bundle", archive], check=True)
    assert archive.stat().st_size < 50 * 2**20
    subprocess.run(["tar", "xf", archive], cwd=tmp_path, check=True)
    report = report_of("mlp")
    assert "Steps passed: 3," in report
    assert "| mlp in PyTorch |" in report

    loader = tmp_path / "clnet-bundle/lib/loader"
    loader.write_text(f"/nowhere{loader.read_text()}")
    assert "| test_infer.cpu | passed |" in report_of("test_infer.cpu")
