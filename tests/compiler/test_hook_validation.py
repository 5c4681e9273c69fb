"""A hook that the framework adds does not change a class that already uses its name."""

import pytest

import abm_swim as sw
from abm_swim.engine.hooks import overrides_hook
from abm_swim.engine.part import Part


class Base(Part):
    hooks = ("respond",)

    def respond(self, signal) -> float:
        return 0.0

    def _call_respond(self, signal):
        return self.respond(signal)


def define_class(base, body):
    scope = {"Base": base, "sw": sw, "__name__": "notebook"}
    exec(f"class Cell(Base):\n {body}", scope)
    return scope["Cell"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def rewards(self): return 1.0", "Did you mean the hook 'reward'"),
        ("def Turning(self): return sw.Vec()", "Did you mean the hook 'turning'"),
        ("action_s = {'left': 1.0}", "Did you mean 'actions'"),
        ("sped = 2.0", "Did you mean 'speed'"),
    ],
)
def test_similar_name_gets_a_warning_and_the_class_runs(body, message):
    with pytest.warns(UserWarning, match=message) as records:
        cls = define_class(sw.Swimmer, body)
    assert [record.filename for record in records] == ["<string>"]
    model = sw.SwimModel(sw.Domain(10, 10), dt=0.5, compile=False)
    swimmer = cls(model, position=(0, 0), heading=(1, 0))
    model.step()
    assert swimmer.position.x == pytest.approx(0.5)


@pytest.mark.filterwarnings("error")
def test_override_of_a_forwarded_hook_is_called():
    cls = define_class(Base, "def respond(self, signal): return Base.respond(self, 0) + 2 * signal")
    assert cls()._call_respond(3) == 6
    assert overrides_hook(cls, "respond")
    assert not overrides_hook(define_class(Base, "pass"), "respond")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("def respond(self): return 1.0", "has the wrong arguments"),
        ("respond: float = 1.0", "is not a method"),
        (
            "def respond(self, signal): return 1.0\n def update(self): self.respond(0)",
            "is called by the class itself",
        ),
    ],
)
def test_unrelated_member_with_the_name_of_a_forwarded_hook_is_not_called(body, cause):
    with pytest.warns(UserWarning, match=f"not used as the hook 'respond', because it {cause}"):
        cls = define_class(Base, body)
    assert cls()._call_respond(3) == 0
    assert not overrides_hook(cls, "respond")
