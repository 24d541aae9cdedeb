"""The month, the weekday and the hour of a date.

They are computed by arithmetic alone, so that the exports need no calendar of their own.
"""

from fitline.design.expression import Apply, Constant, Expression, Quotient, Sum, minus, scaled

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
MONTHS_FROM_MARCH = MONTHS[2:] + MONTHS[:2]
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
HOURS = tuple(map(str, range(24)))
DAYS_IN_A_CYCLE = {MONTHS_FROM_MARCH: 365.25, WEEKDAYS: 7, HOURS: 1}  # By a season's labels.


def month_from_march(days: Expression) -> Expression:
    """The month, with 0 for March, so that the leap day comes last and disturbs nothing."""
    day: Expression = Sum((Apply("floor", days), Constant(719_468)))  # Since 0000-03-01.
    for quarter_days in (146_097, 1_461):  # In a mean century, then in a mean year.
        day = _floor_divide(_remainder(Sum((scaled(day, 4), Constant(3))), quarter_days), 4)
    return _floor_divide(Sum((scaled(day, 5), Constant(2))), 153)  # Five months are 153 days.


def weekday_from_monday(days: Expression) -> Expression:
    return _remainder(minus(Apply("floor", days), 4), 7)  # 1970-01-05 was a Monday.


def hour_of_day(hours: Expression) -> Expression:
    # Rounding may leave a time that is on the hour just short of it.
    return _remainder(Apply("floor", Sum((hours, Constant(1e-7)))), 24)


def _floor_divide(value: Expression, divisor: int) -> Expression:
    return Apply("floor", Quotient(value, Constant(divisor)))


def _remainder(value: Expression, divisor: int) -> Expression:
    return Sum((value, scaled(_floor_divide(value, divisor), -divisor)))
