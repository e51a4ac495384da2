"""Results as Markdown."""

from collections.abc import Iterator

from .cases import SEGMENTS, WHOLE, Case
from .memory import DEVICE_LIMIT_MIB, GROUPS, HOST_LIMIT_MIB
from .results import GPURED, GPURED_ON_CPU, Results
from .tables import limit, milliseconds, table, ulps


def markdown(results: Results) -> str:
    sections = [
        _heading,
        _comparison,
        _whole_sums,
        _segments,
        _host_arrays,
        _memory,
        _group_memory,
        _problems,
        _summary,
    ]
    return "\n\n".join(paragraph for section in sections for paragraph in section(results))


def _heading(results: Results) -> Iterator[str]:
    yield f"```\n{results.config.strip()}\n```"
    versions = (f"{name} {v}" for name, v in results.versions.items() if name != GPURED_ON_CPU)
    yield f"Libraries: {', '.join(versions)}."
    if results.absent:
        yield f"Not run: {'; '.join(f'{name} ({why})' for name, why in results.absent.items())}."
    if results.device == "cuda":
        yield f"{results.size_mib:,} MiB on the GPU."
    else:
        yield f"{results.size_mib:,} MiB **on the CPU**. The targets apply only to a GPU."


def _comparison(results: Results) -> Iterator[str]:
    yield (
        "Times are the median wall time of a synchronised call, in ms. Each error is the largest "
        "against `gpured.oracle` over a sample of the outputs, in ulps; for argmax it is the "
        "number of wrong indices."
    )
    libraries = [name for name in results.versions if name != GPURED_ON_CPU]
    libraries = [name for name in libraries if any(name in row for row in results.cases.values())]
    header = ["Case", "dtype", "gpured", "Fastest peer", "Its time", "Ratio", "Target"]
    rows = []
    for case in results.cases:
        rival, time = results.rival(case) or ("", None)
        ratio = results.ratio(case)
        rows.append(
            [
                case.title,
                case.dtype,
                milliseconds(results.time(case, GPURED)),
                rival,
                milliseconds(time),
                f"{ratio:.2f}" if ratio else "",
                _target(results, case),
                *(_error(results, case, name) for name in libraries),
            ]
        )
    yield table(header + [f"{name} error" for name in libraries], rows)


def _meets_target(results: Results, case: Case) -> bool | None:
    ratio = results.ratio(case)
    return ratio <= case.target if results.device == "cuda" and ratio and case.target else None


def _target(results: Results, case: Case) -> str:
    if results.device != "cuda" or case.target is None:
        return ""
    return limit(case.target, results.ratio(case))


def _error(results: Results, case: Case, library: str) -> str:
    measurement = results.cases[case].get(library)
    if measurement is None:
        return ""
    if measurement.error is None:
        return "skipped" if measurement.out_of_time else "failed"
    return ulps(measurement.error) + (" **wrong**" if results.is_wrong(case, library) else "")


def _segments(results: Results) -> Iterator[str]:
    rows = [
        [
            case.operation,
            case.dtype,
            *(milliseconds(results.time(case, n)) for n in (GPURED, "torch")),
        ]
        for case in results.cases
        if case.layout == SEGMENTS and results.time(case, "torch")
    ]
    if rows:
        yield "Segments of mean length 100, in ms."
        yield table(["Operation", "dtype", "gpured", "`torch.segment_reduce`"], rows)


def _every_time(results: Results, cases: list[Case], caption: str) -> Iterator[str]:
    if cases:
        libraries = list(results.cases[cases[0]])
        yield caption
        yield table(
            ["dtype", *libraries],
            (
                [case.dtype, *(milliseconds(results.time(case, name)) for name in libraries)]
                for case in cases
            ),
        )


def _whole_sums(results: Results) -> Iterator[str]:
    cases = [case for case in results.cases if case.title == f"sum, {WHOLE.name}"]
    return _every_time(results, cases, "Sum of a whole resident array, in ms.")


def _host_arrays(results: Results) -> Iterator[str]:
    cases = [case for case in results.cases if case.from_host]
    caption = "Sum of a NumPy array, in ms. Libraries on the GPU pay for the transfer."
    return _every_time(results, cases, caption)


def _memory(results: Results) -> Iterator[str]:
    def cell(used: float, most: int) -> str:
        return f"{used:.0f}" + ("" if used < most else " **missed**")

    rows = [
        [f"{row['array_mib']:,}", f"failed: {row['failure']}", ""]
        if "failure" in row
        else [
            f"{row['array_mib']:,}",
            cell(row["device_mib"], DEVICE_LIMIT_MIB),
            cell(row["host_mib"], HOST_LIMIT_MIB),
        ]
        for row in results.memory
    ]
    if rows:
        yield 'Peak memory of `gr.sum(array, device="cuda")` beyond the CUDA context, in MiB.'
        limits = [f"Device (under {DEVICE_LIMIT_MIB})", f"Extra host (under {HOST_LIMIT_MIB})"]
        yield table(["Array", *limits], rows)


def _group_memory(results: Results) -> Iterator[str]:
    if row := results.group_memory:
        figure = f"failed: {row['failure']}" if "failure" in row else f"{row['device_mib']:.0f} MiB"
        yield (
            f"Peak device memory of a float64 sum by {GROUPS:,} random labels, beyond the values, "
            f"labels, result and CUDA context: {figure}."
        )


def _problems(results: Results) -> Iterator[str]:
    failures: dict[tuple[str, str], list[Case]] = {}
    for case, row in results.cases.items():
        for name, measurement in row.items():
            if measurement.failure:
                failures.setdefault((name, measurement.failure), []).append(case)
    for (name, failure), cases in failures.items():
        others = f" and {len(cases) - 1} more" if len(cases) > 1 else ""
        yield f"{name} failed on `{cases[0].name}`{others}: {failure}"
    if any(m.out_of_time for row in results.cases.values() for m in row.values()):
        yield "Peers marked skipped ran into `--time-limit`."


def _summary(results: Results) -> Iterator[str]:
    faults = results.faults()
    if faults:
        yield f"**gpured failed or was wrong in {len(faults)} of {len(results.cases)} cases.**"
    else:
        yield f"gpured's answers agree with the oracle in all {len(results.cases)} cases."
    verdicts = [_meets_target(results, case) for case in results.cases]
    if judged := len(verdicts) - verdicts.count(None):
        yield f"{verdicts.count(True)} of {judged} speed targets are met."
