"""Programs that use the library may set a locale. Kernels, files and results must not follow it."""

import subprocess

import pytest
from fault_jobs import PLANS, RUNS
from faults import Trial

# Turkish has a decimal comma, and there the capital of i is not I.
LOCALE = "tr_TR.ISO-8859-9"


@pytest.fixture(scope="module")
def turkish(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locales")
    subprocess.run(["localedef", "-i", "tr_TR", "-f", "ISO-8859-9", folder / LOCALE], check=True)
    return {"LOCPATH": str(folder), "LC_ALL": LOCALE}


@pytest.mark.parametrize("make_job", RUNS + PLANS)
def test_a_decimal_comma_changes_nothing(make_job, turkish):
    job = make_job()
    with Trial(job._replace(variables=job.variables | turkish)) as trial:
        ending = trial.attempt("locale", 0, "")
        assert (trial.sound["half"], ending["half"]) == ("0.5", "0,5")
        assert ending["status"] == 0
        assert not trial.judge_checkpoint()
