"""Time mshadowpy beside its peers, and print the ratios. The exit status is 1 if mshadowpy failed on any case."""

import argparse
import sys
from contextlib import ExitStack, closing
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path

from bench import report, results
from bench.engines import ENGINES, OURS, PEERS, Unavailable
from bench.results import Measurement, size_label, time_label
from bench.suites import SUITES, load_suite
from bench.worker import Worker, measure

SIZES = (10**3, 10**5, 10**7)
SMALLEST_SIZE = 100  # below it, some workloads' shapes are empty
GROUPS = {"ours": OURS, "peers": PEERS, "none": ()}


def main() -> int:
    options, saved = _parse()
    cases = [(workload, size) for workload in options.workloads for size in options.sizes]
    found = {(m.workload, m.size, m.engine): m for m in saved if m.suite == options.suite and m.engine in PEERS}
    run = datetime.now().astimezone().isoformat(" ", "seconds")
    skipped = []
    with ExitStack() as stack:
        workers = []
        for engine in options.engines:
            try:
                workers.append(stack.enter_context(closing(Worker(engine))))
            except Unavailable as reason:
                skipped.append(f"Skipped {engine}: {reason}.")
                print(skipped[-1], file=sys.stderr)
        for done, m in enumerate((m for case in cases for m in measure(workers, options.suite, *case, run)), 1):
            found[m.workload, m.size, m.engine] = m
            _show_progress(m, done, len(cases) * len(workers))

    measurements = [found[*case, engine] for case in cases for engine in ENGINES if (*case, engine) in found]
    if not measurements:
        print("Nothing was measured.", file=sys.stderr)
        return 1
    if options.json:
        results.save(options.json, measurements)
    scores = report.Scores(measurements)
    print(report.render(scores, markdown=options.markdown, all_times=options.all_times), *skipped, sep="\n")
    if options.chart and "numpy" in scores.engines:
        from bench import chart

        chart.draw(scores, options.suite, options.chart)
    elif options.chart:
        print("No chart: it shows speed over NumPy, which was not timed.", file=sys.stderr)
    return int(any(m.failure for m in measurements if m.engine in OURS))


def _show_progress(m: Measurement, done: int, total: int) -> None:
    outcome = time_label(m.seconds) if m.seconds else m.failure or "cannot express it"
    line = f"{done}/{total}: {m.engine}, {m.workload} {size_label(m.size)}, {outcome}"
    if sys.stderr.isatty():
        print(f"\r\x1b[K{line}", end="\n" if m.failure or done == total else "", file=sys.stderr, flush=True)
    else:
        print(line, file=sys.stderr)


def size(text: str) -> int:
    if not SMALLEST_SIZE <= float(text) < 2**63:
        raise argparse.ArgumentTypeError(f"a size is a number of elements from {SMALLEST_SIZE} up, not {text}")
    return int(float(text))


def _parse() -> tuple[argparse.Namespace, list[Measurement]]:
    """The options, checked before minutes are spent on timing, and the measurements of `--peers-from`."""
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("--suite", choices=SUITES, default="gauntlet")
    add("--workloads", nargs="+", metavar="NAME", help="default: all of the suite")
    add("--sizes", nargs="+", type=size, default=SIZES, metavar="N", help="default: 1e3 1e5 1e7")
    engines_help = "%(choices)s. Default: all, or ours with --peers-from"
    add("--engines", nargs="+", choices=[*ENGINES, *GROUPS], metavar="NAME", help=engines_help)
    add("--json", type=Path, metavar="FILE", help="save the raw times, with hardware and versions")
    add("--peers-from", nargs="+", type=Path, default=[], metavar="FILE", help="reuse the peers' times from --json")
    add("--all-times", action="store_true", help="also print every engine's time on every case")
    add("--markdown", action="store_true", help="print the tables as Markdown")
    add("--chart", type=Path, metavar="FILE", help="draw a chart, as .svg or .png")
    options = parser.parse_args()

    suite = load_suite(options.suite)
    options.workloads = list(dict.fromkeys(options.workloads or suite))
    options.sizes = sorted(set(options.sizes))
    if unknown := [name for name in options.workloads if name not in suite]:
        parser.error(f"{options.suite} has no workload {', '.join(unknown)}; it has {', '.join(suite)}")
    names = options.engines or (OURS if options.peers_from else ENGINES)
    options.engines = list(dict.fromkeys(engine for name in names for engine in GROUPS.get(name, [name])))
    for path in filter(None, [options.json, options.chart]):
        if path.is_dir() or not path.parent.is_dir():
            parser.error(f"cannot write {path}: it must be a file in a folder that exists")
    if options.chart and options.chart.suffix not in (".svg", ".png"):
        parser.error(f"--chart takes a .svg or .png file, not {options.chart}")
    if options.chart and find_spec("matplotlib") is None:
        parser.error("--chart needs matplotlib; `pip install -e '.[bench]'` installs it")
    try:
        saved = [m for path in options.peers_from for m in results.load(path)]
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if options.peers_from and not any(m.suite == options.suite and m.engine in PEERS for m in saved):
        parser.error(f"--peers-from holds no peer's times for {options.suite}")
    return options, saved


if __name__ == "__main__":
    sys.exit(main())
