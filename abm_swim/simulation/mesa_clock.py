"""Mesa's step counter and event list, when many steps are taken in one kernel call."""

import math

import mesa
from mesa.experimental.mesa_signals import ObservableSignals


def count_steps_without_events(model: mesa.Model, limit: int) -> int:
    """Return how many of the next `limit` steps end before Mesa's next event."""
    step_event = model._default_schedule._current_event
    if step_event is None or model._has_subscribers("time", ObservableSignals.CHANGED):
        return 0  # Mesa's data recorders subscribe to `time`, and must see every step
    for event in model._event_list.peek_ahead(2) if len(model._event_list) > 1 else ():
        if event is not step_event:
            return max(0, min(limit, math.ceil(event.time - model.time) - 1))
    return limit


def skip_steps(model: mesa.Model, step_count: int) -> None:
    """Move Mesa's `time` and `steps` as `step_count` calls of `step()` would."""
    schedule = model._default_schedule
    if step_count and (step_event := schedule._current_event) is not None:
        step_event.cancel()
        schedule._schedule_next(step_event.time + step_count)
        model.steps += step_count
        model.time += step_count


def list_pending_events(model: mesa.Model) -> list[tuple[float, int]]:
    """Return the time and the id of each event that the user has scheduled."""
    events = model._event_list.peek_ahead(len(model._event_list)) if model._event_list else []
    step_event = model._default_schedule._current_event
    return [(event.time, event.unique_id) for event in events if event is not step_event]
