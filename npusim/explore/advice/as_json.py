"""The advice as `npusim advise --json` prints it."""

from typing import Any

from npusim.explore.advice.fallbacks import Fallback
from npusim.explore.advice.findings import Findings
from npusim.explore.advice.first_step import first_step
from npusim.explore.advice.peak import Peak
from npusim.explore.advice.plan import Plan
from npusim.explore.advice.trials import Outcome
from npusim.explore.advice.wording import remarks_on

FORMAT_VERSION = 1

Entry = dict[str, Any]


def advice_entry(found: Findings) -> Entry:
    result, first = found.result, first_step(found)
    return {
        "version": FORMAT_VERSION,
        "model": result.model,
        "npu": result.npu,
        "system": result.system.name,
        "assumptions": list(result.assumptions),
        **_figures(found.as_it_is),
        "limit": found.limit and found.limit.to_dict(),
        "first": {"text": first.text, "options": list(first.options)},
        "plan": found.plan and _plan(found.plan),
        "cpu_operators": [_fallback(fallback) for fallback in found.fallbacks],
        "changes": [_change(outcome) for outcome in found.outcomes],
        "arena_curve": [{"bytes": point.planned_bytes, **_change(point)} for point in found.curve],
        "peak": found.peak and _peak(found.peak),
        "operator_totals": [total._asdict() for total in found.totals],
        "not_tried": [each._asdict() for each in found.not_tried],
    }


def _figures(outcome: Outcome) -> Entry:
    figures = outcome.figures
    return {
        "latency": outcome.latency,
        "latency_range": [figures["latency_low"], figures["latency_high"]],
        **{key: figures[key] for key in ("cycles", "sram_bytes", "untimed_operators", "fits")},
    }


def _change(outcome: Outcome) -> Entry:
    trial = outcome.trial
    return {
        "change": trial.change,
        "topic": trial.topic,
        "kind": trial.kind,
        "options": list(trial.options),
        "needs_retraining": trial.needs_retraining,
        "layers": list(trial.layers),
        "saving": outcome.saving,
        **_figures(outcome),
        "note": remarks_on(outcome),
    }


def _plan(plan: Plan) -> Entry:
    return {
        "steps": [_change(step) for step in plan.steps],
        "options": plan.options,
        "is_enough": plan.is_enough,
        "limit": plan.limit and plan.limit.to_dict(),
    }


def _fallback(fallback: Fallback) -> Entry:
    return {
        "operator": fallback.operator,
        "layers": [{"name": each.layer.name, "seconds": each.seconds} for each in fallback.layers],
        "seconds": fallback.seconds,
        "share": fallback.share,
        "reason": fallback.reason,
        "remedy": fallback.remedy,
    }


def _peak(peak: Peak) -> Entry:
    tensors = [
        {"name": each.name, "part": each.part, "bytes": each.nbytes, "shape": list(each.shape)} for each in peak.alive
    ]
    return {"layer": peak.layer, "bytes": peak.nbytes, "tensors": tensors, "highest_layer": peak.highest_layer}
