import pytest
from playwright.sync_api import expect

from opclock import bench
from opclock.bench.options import Options
from opclock.bench.results import store
from opclock.model.benchmark import Benchmark, Layer, Timing
from simulated_device import Device


def timing(name, milliseconds):
    return Timing(name=name, results=[milliseconds / 1e3] * 3, number=2, repeats_asked=3)


def layer(name, forward, backward):
    passes = {"forward": timing("forward", forward), "backward": timing("backward", backward)}
    return Layer(name=name, scope=name, type="Dense", shapes="[2,4]", **passes)


@pytest.fixture(scope="module", autouse=True)
def runs(logdir):
    for name, cooldown_ms in (("cooled", 1000), ("hot", 0)):
        device = Device()
        bench.measure(
            device.work,
            name=name,
            number=1,
            repeat=50,
            warmup=0,
            cooldown_interval_ms=cooldown_ms,
            repeats_to_cooldown=12,
            sensors=[device],
            clock=device,
            logdir=logdir / "bench/heat",
        )
    slow, fast = device.taking(0.004), device.taking(0.001)
    bench.compare(
        slow, fast, names=("old", "<b>new</b>"), clock=device, logdir=logdir / "bench/two"
    )
    stuck = Layer(name="net/stuck", scope="net/stuck", type="Custom", reason="It needs its parent.")
    model = Benchmark(
        name="net",
        kind="layers",
        timings=[timing("forward", 5), timing("backward", 10)],
        layers=[layer("net/small", 1, 2), layer("net/large", 3, 6), stuck],
    )
    store(model, Options(logdir=logdir / "bench/model"))


def test_throttling_cooldowns_and_readings_are_plotted(open_tab, page):
    tab = open_tab(run="bench/heat")
    tab.get_by_role("tab", name="Compare").click()
    tab.get_by_role("tab", name="Benchmarks").click()
    chart = tab.get_by_role("img", name="The time of each repeat")
    expect(tab.get_by_role("list", name="Warnings")).to_contain_text("At repeat 25 the time rose")
    expect(chart.locator(".shift")).to_have_text("throttling")
    expect(chart.locator(".sensor")).to_contain_text("Simulated temperature")
    expect(chart.locator(".cooldown")).to_have_count(0)
    chart.hover(position={"x": chart.bounding_box()["width"] - 2, "y": 60})
    expect(tab.get_by_role("tooltip")).to_contain_text("Repeat 49hot: 14")

    tab.get_by_role("combobox", name="Benchmark").select_option(index=0)
    expect(chart.locator(".cooldown")).to_have_count(4)
    expect(tab.get_by_role("list", name="Warnings")).to_have_count(0)
    expect(tab.locator("[data-field=p50_ns]")).to_have_text("83.00 ms")


def test_a_comparison_gives_its_ratio_and_both_distributions(open_tab):
    tab = open_tab(run="bench/two", tab="benchmarks")
    expect(tab.locator(".bench-verdict")).to_contain_text("<b>new</b> takes 0.250 times as long")
    histogram = tab.get_by_role("img", name="How many repeats")
    expect(histogram.get_by_text("median")).to_have_text(["median 4.00 ms", "median 1.00 ms"])


def test_layers_have_bars_sums_and_reasons(open_tab):
    tab = open_tab(run="bench/model", tab="benchmarks")
    table = tab.get_by_role("table", name="Times alone")
    names = table.locator("td[data-field=name]")
    expect(names).to_have_text(["net/large", "net/small"])
    widths = table.locator(".time-bar > span").evaluate_all("all => all.map(it => it.offsetWidth)")
    assert [it / widths[1] for it in widths] == pytest.approx([3 / 6, 1, 1 / 6, 2 / 6], abs=0.02)
    expect(tab.get_by_text("add up to 4.00 ms, 80.0% of the whole pass")).to_be_visible()
    expect(tab.get_by_role("table", name="Not run alone")).to_contain_text("It needs its parent.")
    tab.get_by_role("button", name="As run").click()
    expect(names).to_have_text(["net/small", "net/large"])
    tab.get_by_role("searchbox").fill("large")
    expect(names).to_have_text(["net/large"])


def test_a_run_without_benchmarks_is_not_offered_the_view(open_tab, page, logdir):
    (logdir / "bench/none").mkdir()
    (logdir / "bench/none/device.csv").write_text(
        "# clock_hz: 1000\ncall,execution,engine,op,phase,cycle\nc,0,e,a,start,1\nc,0,e,a,end,2\n"
    )
    tab = open_tab(run="bench/none", tab="benchmarks")
    expect(tab.get_by_text("No benchmarks in this run")).to_be_visible()
    tab.get_by_role("tab", name="Changes").click()
    expect(tab.get_by_role("tab", name="Benchmarks")).to_have_count(0)
