"""Block coordinate descent on a quadratic model, with the upper-bound skip and Anderson extrapolation.

The model is  |A d|^2 / 2 - slope . d + penalty(origin + d).  `design` holds the columns of A as rows, and `shift` is
kept equal to -A d, so that the model's negative gradient is  slope + design @ shift.
"""

import numpy as np
from numpy import ndarray as Array

from engine.kernels import kernel

BLOCK_SIZE = 16  # members that are solved together through their Gram matrix; a larger group is cut into such blocks
SWEEP_COUNT = 2  # over a block, per visit
STRIDE = 2_654_435_761  # a prime, so that its multiples visit every block of a group once
ANDERSON_DEPTH = 8  # epochs that an extrapolation combines

# Nothing here allocates, so reference counts are left out, which makes slices free and compiling quicker.
_NO_ALLOCATION = {"_nrt": False, "no_rewrites": True, "no_cfunc_wrapper": True}
entry_kernel = kernel(fastmath={"contract"}, **_NO_ALLOCATION)
inner_kernel = kernel(fastmath={"contract"}, no_cpython_wrapper=True, **_NO_ALLOCATION)
# Only long sums gain from being reordered into vector registers.
reduction_kernel = kernel(fastmath={"reassoc", "contract"}, no_cpython_wrapper=True, **_NO_ALLOCATION)


@reduction_kernel
def _multiply_rows(rows: Array, vector: Array, out: Array) -> None:
    """out = rows @ vector. Four rows at a time read the vector a quarter as often."""
    last = len(out) - 1
    for j in range(0, last, 4):  # a pass that is short of rows repeats the last
        k, m = j + 2 if j + 2 < last else last, j + 3 if j + 3 < last else last
        a = b = c = d = 0.0
        for i in range(len(vector)):
            a += rows[j, i] * vector[i]
            b += rows[j + 1, i] * vector[i]
            c += rows[k, i] * vector[i]
            d += rows[m, i] * vector[i]
        out[j], out[j + 1], out[k], out[m] = a, b, c, d
    if last % 4 == 0:
        a = 0.0
        for i in range(len(vector)):
            a += rows[last, i] * vector[i]
        out[last] = a


@inner_kernel
def _add_rows(rows: Array, coefficients: Array, vector: Array) -> None:
    """vector += amounts @ rows"""
    last = len(coefficients) - 1
    for j in range(0, last, 4):
        a, b = coefficients[j], coefficients[j + 1]
        k, c = (j + 2, coefficients[j + 2]) if j + 2 <= last else (j, 0.0)
        m, d = (j + 3, coefficients[j + 3]) if j + 3 <= last else (j, 0.0)
        for i in range(len(vector)):
            vector[i] += a * rows[j, i] + b * rows[j + 1, i] + c * rows[k, i] + d * rows[m, i]
    if last % 4 == 0:
        a = coefficients[last]
        for i in range(len(vector)):
            vector[i] += a * rows[last, i]


@inner_kernel
def _dot_short(left: Array, right: Array) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@reduction_kernel
def _dot_long(left: Array, right: Array) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@inner_kernel
def _add_multiple(factor: float, source: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] += factor * source[i]


@inner_kernel
def _soft_threshold(value: float, threshold: float) -> float:
    lower = value if value < threshold else threshold
    return value - (lower if lower > -threshold else -threshold)


@inner_kernel
def _compute_violation(negative_gradient: float, value: float, floor: float, l1: float, ridge: float) -> float:
    """Return one member's KKT violation beyond the rounding error `floor`. `ridge` is l2 over its group's norm."""
    if value == 0.0:
        return _soft_threshold(negative_gradient, l1 + floor)
    return _soft_threshold(negative_gradient - ridge * value - (l1 if value > 0.0 else -l1), floor)


@entry_kernel
def combine_columns(store: Array, slots: Array, coefficients: Array, out: Array) -> None:
    """out += amounts @ store[slots]"""
    for j in range(len(slots)):
        if coefficients[j] != 0.0:
            _add_multiple(coefficients[j], store[slots[j]], out)


@entry_kernel
def correlate_columns(store: Array, slots: Array, vector: Array, out: Array) -> None:
    """out = store[slots] @ vector"""
    for j in range(len(slots)):
        out[j] = _dot_long(store[slots[j]], vector)


@entry_kernel
def build_weighted_design(
    store: Array, slots: Array, offsets: Array, sqrt_weights: Array, basis: Array,
    column: Array, design: Array, loadings: Array, blocks: Array,
) -> None:  # fmt: skip
    """Fill `design` with the stored columns times `sqrt_weights`, minus their `loadings` on the orthonormal `basis`.

    Row j of `blocks` gets the products of member j with the members of its block, in which its index is offsets[j].
    """
    for j in range(len(slots)):
        slot, offset = slots[j], offsets[j]
        for i in range(len(sqrt_weights)):
            column[i] = store[slot, i] * sqrt_weights[i]
        for k in range(len(basis)):
            loadings[j, k] = _dot_long(basis[k], column)
            _add_multiple(-loadings[j, k], basis[k], column[: len(sqrt_weights)])
        for i in range(len(column)):
            rounded = np.float32(column[i])
            design[j, i] = rounded
            column[i] = rounded
        _multiply_rows(design[j - offset :], column, blocks[j][: offset + 1])
        for k in range(offset):
            blocks[j - offset + k, offset] = blocks[j, k]


@entry_kernel
def compute_violations(
    negative_gradient: Array, values: Array, noise: float, column_norms: Array,
    starts: Array, alpha: float, weights: Array, lam: float, out: Array,
) -> float:  # fmt: skip
    """Write each group's KKT violation over its weight to `out` (groups,); negative if it is strictly inactive.

    Return the maximum. `noise` times `column_norms` is the rounding error of `negative_gradient`; both are (members,).
    """
    max_violation = 0.0
    for group in range(len(weights)):
        group_values, gradients, norms = (
            values[starts[group] : starts[group + 1]],
            negative_gradient[starts[group] :],
            column_norms[starts[group] :],
        )
        squares, total, l2 = _dot_short(group_values, group_values), 0.0, lam * weights[group]
        ridge = l2 / np.sqrt(squares) if squares > 0.0 else 0.0
        for j in range(len(group_values)):
            violation = _compute_violation(gradients[j], group_values[j], noise * norms[j], alpha * lam, ridge)
            total += violation * violation
        out[group] = violation = (np.sqrt(total) - (0.0 if squares > 0.0 else l2)) / (alpha + weights[group])
        if not violation <= max_violation:
            max_violation = violation if violation > max_violation else np.inf  # NaN must not count as optimal
    return max_violation


@inner_kernel
def _compute_group_penalty(values: Array, l1: float, l2: float) -> float:
    l1_norm = squares = 0.0
    for j in range(len(values)):
        l1_norm += abs(values[j])
        squares += values[j] * values[j]
    return l1 * l1_norm + l2 * np.sqrt(squares)


@entry_kernel
def compute_penalty(values: Array, starts: Array, l1: float, l2: Array) -> float:
    total = 0.0
    for group in range(len(l2)):
        total += _compute_group_penalty(values[starts[group] : starts[group + 1]], l1, l2[group])
    return total


@inner_kernel
def _check_zero_group(design: Array, slope: Array, shift: Array, floors: Array, l1: float, direction: Array) -> float:
    """Return the distance of a zero group's gradient from the cube of half-width `l1`; negative inside it."""
    _multiply_rows(design, shift, direction)
    squares, max_excess = 0.0, -np.inf
    for j in range(len(direction)):
        negative_gradient, threshold = slope[j] + direction[j], l1 + floors[j]
        direction[j] = _soft_threshold(negative_gradient, threshold)
        squares += direction[j] * direction[j]
        if abs(negative_gradient) - threshold > max_excess:
            max_excess = abs(negative_gradient) - threshold
    return np.sqrt(squares) if squares > 0.0 else max_excess


@inner_kernel
def _compute_step(gain: float, curvature: float, min_step: float) -> float:
    return gain / curvature if curvature > 0.0 and gain > min_step * curvature else min_step


@inner_kernel
def _rescale_group(
    design: Array, slope: Array, shift: Array, values: Array, l1: float, l2: float,
    direction: Array, current: float, image: Array,
) -> float:  # fmt: skip
    """Move a group from `current` times `direction` to the best non-negative multiple. Return the gain."""
    for i in range(len(image)):
        image[i] = 0.0
    _add_rows(design, direction, image)
    gain = _dot_short(direction, slope) + _dot_long(image, shift) - _compute_group_penalty(direction, l1, l2)
    step = _compute_step(gain, _dot_long(image, image), -current)
    _add_multiple(-step, image, shift)
    for j in range(len(values)):
        values[j] = (current + step) * direction[j]
    return gain


@inner_kernel
def _solve_block(
    gram: Array, negative_gradient: Array, values: Array, l1: float, l2: float, other_squares: float
) -> None:
    """Improve one block, whose group's other members have the sum of squares `other_squares`.

    Each sweep majorises the group's norm by a tangent ridge penalty, which needs no step size and so suits
    columns of any scale. That alone would be slow to change the norm itself, which therefore gets an exact step.
    """
    for _ in range(SWEEP_COUNT if len(values) > 1 else 1):
        squares = other_squares + _dot_short(values, values)
        if squares == 0.0:
            return
        ridge = l2 / np.sqrt(squares)
        for j in range(len(values)):
            diagonal = gram[j, j]
            new = _soft_threshold(negative_gradient[j] + diagonal * values[j], l1) * (
                1.0 / (diagonal + ridge) if diagonal > 0.0 else 0.0
            )
            _add_multiple(values[j] - new, gram[j], negative_gradient)
            values[j] = new
    if other_squares == 0.0 and l2 > 0.0:
        curvature = 0.0
        for j in range(len(values)):
            curvature += values[j] * _dot_short(values, gram[j])
        step = _compute_step(
            _dot_short(values, negative_gradient) - _compute_group_penalty(values, l1, l2), curvature, -1.0
        )
        for j in range(len(values)):
            values[j] += step * values[j]


@inner_kernel
def _update_group(
    design: Array, blocks: Array, slope: Array, shift: Array, values: Array, floors: Array,
    l1: float, l2: float, local: Array, is_permuted: bool,
) -> float:  # fmt: skip
    """Update a non-zero group block by block. Return its KKT violation before the update."""
    negative_gradient, before = local[0], local[1]
    violation_squares, squares = 0.0, _dot_short(values, values)
    count = (len(values) + BLOCK_SIZE - 1) // BLOCK_SIZE
    for iteration in range(count):
        start = BLOCK_SIZE * (iteration * STRIDE % count if is_permuted else iteration)
        block = values[start : start + BLOCK_SIZE]
        other_squares = squares - _dot_short(block, block)
        if other_squares < 0.0 or len(values) <= BLOCK_SIZE:
            other_squares = 0.0
        ridge = l2 / np.sqrt(squares) if squares > 0.0 else 0.0
        _multiply_rows(design[start:], shift, negative_gradient[: len(block)])
        for j in range(len(block)):
            negative_gradient[j] += slope[start + j]
            before[j] = block[j]
            violation = _compute_violation(negative_gradient[j], block[j], floors[start + j], l1, ridge)
            violation_squares += violation * violation
        _solve_block(blocks[start:], negative_gradient, block, l1, l2, other_squares)
        squares = other_squares
        for j in range(len(block)):
            squares += block[j] * block[j]
            before[j] -= block[j]
        _add_rows(design[start:], before[: len(block)], shift)
    return np.sqrt(violation_squares)


@reduction_kernel
def _update_singleton(column: Array, diagonal: float, slope: float, shift: Array, value: float, weight: float) -> float:
    """Return the optimal value for a singleton group, whose penalty is `weight` times its absolute value."""
    negative_gradient = 0.0
    for i in range(len(shift)):
        negative_gradient += column[i] * shift[i]
    new = _soft_threshold(slope + negative_gradient + diagonal * value, weight) / diagonal if diagonal > 0.0 else 0.0
    for i in range(len(shift)):
        shift[i] += (value - new) * column[i]
    return new


@entry_kernel
def run_epoch(
    design: Array, slope: Array, shift: Array, values: Array, starts: Array, l1: float, l2: Array, bounds: Array,
    scratch: Array, image: Array, blocks: Array, floors: Array, local: Array,
    skip: bool, coupling: Array, rows: Array, norms: Array, counts: Array, order: Array, is_permuted: bool,
) -> float:  # fmt: skip
    """Run one epoch over the groups in `order`. Return the maximum violation relative to the group's weight.

    The skip. A zero group g stays zero while its check gives at most l2[g]. When group l moves by a distance d, that
    check grows by at most |K_gl|_F d, with K = A'A. So bounds[g], the last check plus that growth, can spare the next.
    coupling[rows[l]] holds the |K_gl|_F. While rows[l] < 0, norms[g] norms[l] bounds them, and the last entry
    of `bounds` sums those moves for all g at once.
    """
    max_violation = 0.0
    for group in order:
        first, last, weight = starts[group], starts[group + 1], l2[group]
        if last - first == 1 and values[first] != 0.0:
            old, diagonal = values[first], blocks[first, 0]
            values[first] = _update_singleton(design[first], diagonal, slope[first], shift, old, l1 + weight)
            distance = abs(values[first] - old)
            violation = distance * diagonal - floors[first]
        else:
            columns, group_values, previous = design[first:last], values[first:last], scratch[0][first:last]
            slopes, group_floors, direction = slope[first:last], floors[first:last], scratch[1][first:last]
            violation = distance = squares = 0.0
            for j in range(len(previous)):
                previous[j] = direction[j] = group_values[j]
                squares += previous[j] * previous[j]
            if squares == 0.0:
                counts[0] += 1
                if skip and bounds[group] + norms[group] * bounds[-1] <= weight:
                    counts[1] += 1
                    continue
                excess = _check_zero_group(columns, slopes, shift, group_floors, l1, direction)
                if excess <= weight:
                    bounds[group] = excess - norms[group] * bounds[-1]
                    counts[2] += last - first
                    continue
                violation, bounds[group] = excess - weight, np.inf
            if squares == 0.0 or last - first > BLOCK_SIZE:  # blocks alone can neither leave zero nor reach it
                current = 1.0 if squares else 0.0
                gain = _rescale_group(columns, slopes, shift, group_values, l1, weight, direction, current, image)
                if squares:
                    violation = abs(
                        _soft_threshold(gain / np.sqrt(squares), np.sqrt(_dot_short(group_floors, group_floors)))
                    )
            violation += _update_group(
                columns, blocks[first:last], slopes, shift, group_values, group_floors, l1, weight, local, is_permuted
            )
            for j in range(len(previous)):
                distance += (group_values[j] - previous[j]) * (group_values[j] - previous[j])
            distance = np.sqrt(distance)
        if violation / (l1 + weight) > max_violation:
            max_violation = violation / (l1 + weight)
        if skip and rows[group] < 0:
            bounds[-1] += norms[group] * distance
        elif skip:
            _add_multiple(distance, coupling[rows[group]], bounds[:-1])
    return max_violation


@inner_kernel
def _solve_anderson_weights(products: Array, factor: Array, weights: Array) -> float:
    """Solve by Cholesky for the `weights` of the minimum-norm combination of steps with Gram matrix `products`.

    Return their sum.
    """
    for a in range(len(weights)):
        for b in range(a + 1):
            total = products[a, b] - _dot_short(factor[a][:b], factor[b])
            factor[a, b] = np.sqrt(total + 1e-10 * products[a, a]) if a == b else total / factor[b, b]
        weights[a] = (1.0 - _dot_short(factor[a][:a], weights)) / factor[a, a]
    weight_sum = 0.0
    for a in range(len(weights) - 1, -1, -1):
        weights[a] /= factor[a, a]
        weight_sum += weights[a]
        for b in range(a):
            weights[b] -= weights[a] * factor[a, b]
    return weight_sum


@entry_kernel
def extrapolate_anderson(
    design: Array, slope: Array, shift: Array, values: Array, starts: Array, l1: float, l2: Array, bounds: Array,
    scratch: Array, image: Array, scales: Array, history: Array, shifts: Array, tables: Array, iteration: int,
) -> None:  # fmt: skip
    """Apply Anderson extrapolation over the last iterates, if it decreases the objective.

    `history` (2, ANDERSON_DEPTH, members) holds their steps and end points. scratch[2] is this iteration's start point.
    """
    steps, points, products, mixed, origin = history[0], history[1], tables[0], scratch[0], scratch[2]
    slot, weights = iteration % ANDERSON_DEPTH, tables[2][0][: iteration + 1]
    for j in range(len(values)):
        steps[slot, j] = (values[j] - origin[j]) * scales[j]
        points[slot, j] = origin[j] = values[j]
        mixed[j] = 0.0
    for i in range(len(shift)):
        shifts[slot, i] = shift[i]
        image[i] = 0.0
    for a in range(len(weights)):
        products[a, slot] = products[slot, a] = _dot_long(steps[a], steps[slot])
    weight_sum = _solve_anderson_weights(products, tables[1], weights)
    for a in range(len(weights)):  # as differences from the current point, to avoid cancellation with large weights
        weight = weights[a] / weight_sum
        for j in range(len(values)):
            mixed[j] += weight * (points[a, j] - values[j])
        for i in range(len(shift)):
            image[i] += weight * (shifts[a, i] - shift[i])
    change = current = 0.0
    for group in range(len(l2)):
        first, last = starts[group], starts[group + 1]
        for j in range(first, last):
            new = values[j] + mixed[j]
            if new != 0.0 and (values[j] == 0.0 or (l1 > 0.0 and new * values[j] < 0.0)):
                for i in range(len(shift)):
                    image[i] += new * design[j, i]
                new = 0.0
            mixed[j] = new
            change -= slope[j] * (new - values[j])
        group_penalty = _compute_group_penalty(values[first:last], l1, l2[group])
        change += _compute_group_penalty(mixed[first:last], l1, l2[group]) - group_penalty
        current += group_penalty
    change, length = change + _dot_long(image, shift), _dot_long(image, image)
    if change + 0.5 * length < 1e-15 * current:
        bounds[-1] += np.sqrt(length)
        for j in range(len(values)):
            values[j] = origin[j] = mixed[j]
        _add_multiple(1.0, image, shift)
