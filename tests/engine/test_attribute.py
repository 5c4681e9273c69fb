import pytest

import abm_swim as sw


@pytest.mark.parametrize(
    ("name", "value"), [("level", sw.Vec(1, 2)), ("count", sw.Vec(1, 2)), ("goal", 1.0)]
)
def test_hook_that_assigns_another_type_gets_the_name_of_the_attribute(name, value):
    class Mistyped(sw.Swimmer):
        level: float = 0.0
        count: int = 0
        goal: sw.Vec = sw.Vec()

        def sense(self):
            setattr(self, name, value)

    model = sw.SwimModel(sw.Periodic(1, 1), compile=False)
    Mistyped(model)
    with pytest.raises(sw.InputError, match=rf"Mistyped\.{name} is .*but must be"):
        model.step()
