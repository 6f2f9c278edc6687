"""A Decimal counts as the number that it is, whatever holds it and whatever lies beside it."""

import datetime
from dataclasses import dataclass
from decimal import Decimal

import pydantic
import pytest

from assembler import InputError, assemble
from tests.support.samples import sent, spec

DAY = datetime.date(2027, 1, 2)


@dataclass
class Order:
    price: Decimal
    day: datetime.date


class OrderModel(pydantic.BaseModel):
    price: Decimal = pydantic.Field(allow_inf_nan=True)
    day: datetime.date


@pytest.fixture(params=["beside text", "beside a date", "in a dataclass", "in a model"])
def order(request):
    return {
        "beside text": lambda price: {"price": price, "day": "Saturday"},
        "beside a date": lambda price: {"price": price, "day": DAY},
        "in a dataclass": lambda price: Order(price, DAY),
        "in a model": lambda price: OrderModel(price=price, day=DAY),
    }[request.param]


def priced(rule):
    schema = {"type": "object", "properties": {"price": rule, "day": {"type": "string"}}}
    return spec(inputs={"task": schema})


@pytest.mark.parametrize(
    ("digits", "rule"),
    [
        ("19.90", {"type": "number"}),
        ("3", {"type": "integer"}),
        ("0.1", {"type": "number", "minimum": 0.1}),
        ("0.1", {"enum": [0.1]}),
        ("1.5", {"type": "number", "multipleOf": 0.5}),
    ],
)
def test_it_passes_where_the_number_would_and_keeps_its_digits(order, digits, rule):
    context = assemble(priced(rule), {"task": order(Decimal(digits))})
    assert f'"price": "{digits}"' in sent(context)


@pytest.mark.parametrize(
    ("digits", "rule"),
    [
        ("19.90", {"maximum": 10}),
        ("19.90", {"type": "integer"}),
        ("19.90", {"type": "string"}),
        ("0.1", {"exclusiveMaximum": 0.1}),
        ("NaN", {"type": "number"}),
    ],
)
def test_it_fails_where_the_number_would(order, digits, rule):
    with pytest.raises(InputError, match=r"'task\.price' breaks its schema"):
        assemble(priced(rule), {"task": order(Decimal(digits))})
