from playwright.sync_api import expect

import opclock
from s3_server import BUCKET, serving_s3
from served import serving
from small_runs import write_step


def test_the_tab_shows_a_log_directory_on_s3_as_it_is_written(open_tab, page, tmp_path):
    def record(step):
        write_step(tmp_path, step)
        with opclock.Writer(f"{BUCKET}/team/train") as writer:
            writer.add_run_metadata((tmp_path / f"step_{step}.runmetadata.pb").read_bytes(), step)

    with serving_s3():
        record(1)
        with serving("--logdir", f"{BUCKET}/team") as address:
            tab = open_tab(address, run="train", tab="operators")
            row = tab.locator("[role=row][data-key='net/conv/Conv2D']")
            expect(row.locator("[data-field=device_busy_ns]")).to_have_text("900.00 µs")
            record(2)
            expect(tab.get_by_label("Step", exact=True).locator("option")).to_have_count(3)
            page.goto("about:blank")
