"""The results, as a table that grows a line at a time, and as JSON."""

from dataclasses import asdict
from typing import Any

from streamer.bench.rows import Result, Row, baselines

Results = dict[Row, Result]

BUSY_PERCENT = 25
COLUMNS = "{:<36}{:>8}{:>8}{:>21}{:>9}  {}"


def heading(machine: dict[str, Any]) -> str:
    versions = [f"{name} {machine[name]}" for name in ("python", "torch", "pyav", "ffmpeg") if machine[name]]
    hardware = "{cpu}, {cores} cores, {instructions}, {memory_gb} GB; enhancing on {device}".format(**machine)
    encoder = f"; encoding with {machine['encoder']}" if machine["encoder"] else ""
    busy = machine["busy_percent"]
    warning = f"\nOther work is using {busy:.0f}% of the CPU, so the figures will be low" * (
        busy >= BUSY_PERCENT
    )
    return f"{hardware}\n{', '.join(versions)}{encoder}{warning}"


def section(row: Row) -> str:
    size = "{}x{}".format(*row.size)
    return "\n" + COLUMNS.format(size, "fps", "frames", "delay ms 50/95/99%", "peak MB", "").rstrip()


def line(row: Row, results: Results) -> str:
    result = results[row]
    if result.not_measured:
        return f"{row.label:<35} {'FAILED' if result.has_failed else 'not measured'}: {result.not_measured}"
    of = "" if result.fps else "the time of "
    notes = [f"{_figure(ratio)}x {of}{name}" for name, ratio in ratios(row, results).items()]
    notes += [f"{decibels:.1f} dB from {name}" for name, decibels in result.agreement_db.items()]
    notes += [f"{result.card_peak_mb:.0f} MB on the GPU"] if result.card_peak_mb else []
    speed = _figure(result.fps) if result.fps else f"{result.seconds:.2f} s"
    delays = "/".join(map(_figure, result.delay_ms.values()))
    figures = speed, result.frames or "", delays, f"{result.peak_mb:.0f}"
    return COLUMNS.format(row.label, *figures, ", ".join(notes)).rstrip()


def ratios(row: Row, results: Results) -> dict[str, float]:
    """Of frames a second, or for start-up of seconds, to each baseline that was measured."""
    others = {other.task: results[other] for other in baselines(row) if other in results}
    ours = results[row]
    return {
        task: (ours.fps or ours.seconds) / (theirs.fps or theirs.seconds)
        for task, theirs in others.items()
        if not (ours.not_measured or theirs.not_measured)
    }


def as_json(results: Results) -> list[dict[str, Any]]:
    return [
        asdict(row) | asdict(result) | {"fps": result.fps, "ratios": ratios(row, results)}
        for row, result in results.items()
    ]


def _figure(number: float) -> str:
    return f"{number:.{0 if number >= 100 else 1 if number >= 10 else 2}f}"
