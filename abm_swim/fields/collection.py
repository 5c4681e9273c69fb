"""The named fields of a model."""

import functools
import numbers
from collections.abc import Iterator, Mapping, MutableMapping

from abm_swim.engine.attribute import Attribute
from abm_swim.engine.part import Part
from abm_swim.engine.vec import Vec
from abm_swim.errors import InputError, make_unknown_name_error
from abm_swim.fields.arithmetic import FlowSum, Sum
from abm_swim.fields.base import Field, Flow, StillWater
from abm_swim.geometry.domain import Domain


class Fields(Part, MutableMapping[str, Field]):
    """A dict of fields, with the sum of its flows and the region where all are defined."""

    _is_model_level = True
    flow: Flow
    valid_region: Field

    def __init__(self, fields: Mapping[str, Field]) -> None:
        self._named: dict[str, Field] = {}
        self._combine_fields()
        self.update(fields)

    def _combine_fields(self) -> None:
        flows = [field for field in self.values() if isinstance(field, Flow)]
        bounded_fields = [field for field in self.values() if field.bounded]
        self.flow = functools.reduce(
            lambda a, b: FlowSum(first=a, second=b), flows or [StillWater()]
        )
        self.valid_region = functools.reduce(
            lambda a, b: Sum(first=a, second=b), bounded_fields or [Field()]
        )

    def _attributes(self) -> dict[str, Attribute]:
        return self._declared | {f"[{name}]": Attribute(kind="part") for name in self}

    def __setitem__(self, name: str, field: Field) -> None:
        if isinstance(field, type):
            raise InputError(f"Field {name!r} is a class. Pass an instance: {field.__name__}().")
        if not isinstance(field, Field):
            raise InputError(
                f"Field {name!r} is {field!r}, but must be a Field, such as TaylorGreen(). "
                "Wrap a plain function in FunctionField or FunctionFlow."
            )
        self._named[name] = self.__dict__[f"[{name}]"] = field
        field._name = name
        self._combine_fields()

    def __getitem__(self, name: str) -> Field:
        if name not in self._named:
            raise KeyError(str(make_unknown_name_error("field", name, self._named)))
        return self._named[name]

    def __delitem__(self, name: str) -> None:
        del self._named[name], self.__dict__[f"[{name}]"]
        self._combine_fields()

    def __iter__(self) -> Iterator[str]:
        return iter(self._named)

    def __len__(self) -> int:
        return len(self._named)

    def __repr__(self) -> str:
        return repr(self._named)

    def bind_domain(self, domain: Domain) -> None:
        """Raise `InputError` if a field does not suit `domain`, and scale finite differences."""
        for name, field in self.items():
            _bind_field(name, field, domain)
            value = field.value(domain.low + domain.size * 0.4142, 0.0)
            if not isinstance(value, Vec if isinstance(field, Flow) else Vec | numbers.Real):
                expected = "a Vec: `return sw.Vec(u, v)`" if isinstance(field, Flow) else "a number"
                raise InputError(f"Field {name!r} returns {value!r}, but must return {expected}.")
            if isinstance(field, Flow) and domain.dims == 2 and abs(value.z) > 0:
                raise InputError(f"Flow {name!r} moves along z, but the domain is 2D.")

    def resolve_unit(self, kind: str, given: str) -> str:
        """Return the `given` unit, or else the fields' `kind` ("length_unit" or "time_unit")."""
        fields = list(self.items())
        for name, field in fields:
            fields += [(name, term) for term in field.terms()]
            field_unit = getattr(field, kind, "")
            if field_unit and given and field_unit != given:
                raise InputError(
                    f"Field {name!r} is in {field_unit}, but the model or another field is in "
                    f"{given}. Read or build them all in the same units."
                )
            given = given or field_unit
        return given


def _bind_field(name: str, field: Field, domain: Domain) -> None:
    has_z_component = any(isinstance(value, Vec) and value.z for value in vars(field).values())
    dims = field.dims or (3 if has_z_component else domain.dims)
    if dims != domain.dims:
        raise InputError(
            f"Field {name!r} ({field!r}) is {dims}D, but the domain is {domain.dims}D. "
            f"Use a {dims}D domain, or a {domain.dims}D field."
        )
    field.__dict__["_step"] = 1e-6 * min(domain.size[: domain.dims])
    for term in field.terms():
        _bind_field(name, term, domain)
