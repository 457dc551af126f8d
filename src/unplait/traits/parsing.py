"""From the bytes of a VCF or a dosage table to dosages. The text given must end with a line end."""

import numpy as np

from unplait.compiled import kernel
from unplait.io.numbers import MISSING

# How a parse ended. The kernels return this, the rows filled, the records passed over, the line's start and the column.
DONE, FULL, WRONG_WIDTH, NOT_A_DOSAGE = range(4)
# The role of a column that is no sample's. A sample's is its position among those analysed.
IGNORED, LABEL = -1, -2
# Rounded probabilities can add up to a little over 2.
LOWEST, HIGHEST = -0.01, 2.01
# As NumPy's integers, for which a kernel is compiled once, and not once for each value.
TAB, NEWLINE, RETURN, SPACE, QUOTE, HASH, PLUS, COMMA, MINUS, POINT, SLASH, ZERO, COLON, SEMICOLON, BAR = map(
    np.int64, b'\t\n\r "#+,-./0:;|'
)
_MISSING = np.array([int.from_bytes(word.encode()) for word in MISSING])
_GT, _DS, _PASS, _TYPED = (int.from_bytes(word) for word in (b"GT", b"DS", b"PASS", b"GENOTYP"))
_POWERS = 10.0 ** -np.arange(19)
# Unsigned positions spare each look-up the test for a negative index, which halves the time.
_at = np.uint64


@kernel
def _word(text: np.ndarray, start: int, stop: int) -> int:
    """Up to seven letters, in capitals, as one number."""
    word = np.int64(0)
    for position in range(start, min(stop, start + 7)):
        letter = np.int64(text[_at(position)])
        word = word * 256 + (letter - 32 if 97 <= letter <= 122 else letter)
    return int(word)


@kernel
def _dosage(text: np.ndarray, start: int, stop: int) -> float:
    """NaN for a missing value, and infinity for what is no dosage. The decimal mark may be a comma."""
    digits, decimals, seen, marked = 0, 0, 0, False
    position = start + (text[_at(start)] == MINUS)
    while position < stop:
        letter = text[_at(position)]
        if ZERO <= letter <= ZERO + 9:
            if seen < 18:
                digits, decimals, seen = digits * 10 + letter - ZERO, decimals + marked, seen + 1
        elif (letter == POINT or letter == COMMA) and not marked:  # noqa: SIM109
            marked = True
        else:
            break
        position += 1
    if not seen:
        word = _word(text, start, stop)
        for known in _MISSING:
            if word == known:
                return np.nan
        return np.inf
    value = digits * _POWERS[decimals] * (-1 if text[_at(start)] == MINUS else 1)
    if position + 2 < stop and text[_at(position)] | 32 == 101:
        sign, exponent = text[_at(position + 1)], 0.0
        position += 2 if sign == MINUS or sign == PLUS else 1  # noqa: SIM109
        while position < stop and ZERO <= text[_at(position)] <= ZERO + 9:
            exponent, position = exponent * 10 + text[_at(position)] - ZERO, position + 1
        value *= 10.0 ** (-exponent if sign == MINUS else exponent)
    return value if position == stop and LOWEST <= value <= HIGHEST else np.inf


@kernel
def _plain(text: np.ndarray, position: int) -> tuple[float, int]:
    """The usual form, such as 1 or 0.987, and where it ends. With one exit, a call costs no reference count."""
    digits, decimals = text[_at(position)] - ZERO, 0
    marked = 0 <= digits <= 2 and text[_at(position + 1)] == POINT
    digits, position = digits if 0 <= digits <= 2 else 9, position + (0 <= digits <= 2) + marked
    while True:
        digit = text[_at(position)] - ZERO
        if not (marked & (decimals < 18) & (digit >= 0) & (digit <= 9)):
            return digits * _POWERS[_at(decimals)], position
        digits, decimals, position = digits * 10 + digit, decimals + 1, position + 1


@kernel
def _until(text: np.ndarray, position: int, first: int, second: int) -> int:
    """Where one of two marks, or the line end, comes next."""
    while True:
        letter = text[_at(position)]
        if letter == first or letter == second or letter == NEWLINE:  # noqa: SIM109
            return position
        position += 1


@kernel
def _copy(text: np.ndarray, start: int, stop: int, labels: np.ndarray, filled: int) -> int:
    for position in range(start, stop):
        labels[_at(filled + position - start)] = SPACE if text[_at(position)] == TAB else text[_at(position)]
    labels[filled + stop - start] = TAB
    return filled + stop - start + 1


@kernel
def parse_table(
    text: np.ndarray, delimiter: int, roles: np.ndarray, out: np.ndarray, labels: np.ndarray, ends: np.ndarray
) -> tuple[int, int, int, int, int]:
    """A row of `out` for each line. Its label cells go to `labels`, each before a tab, up to `ends[row + 1]`."""
    position, row, width, last = 0, 0, len(roles), len(text) - 1
    while position < last:
        line = content = position
        while text[content] == delimiter or text[content] == SPACE or text[content] == RETURN:
            content += 1
        if text[content] == NEWLINE or text[line] == HASH:
            position = _until(text, line, NEWLINE, NEWLINE) + 1
            continue
        column, filled, ended = 0, ends[row], False
        while not ended:
            role = roles[_at(column)] if column < width else IGNORED
            letter = text[_at(position)]
            if role != LABEL and ZERO <= letter <= ZERO + 2 and text[_at(position + 1)] == delimiter:
                if role >= 0:
                    out[_at(row), _at(role)] = letter - ZERO
                position, column = position + 2, column + 1
                continue
            value, stop = _plain(text, position)
            if role >= 0 and value <= HIGHEST and text[_at(stop)] == delimiter:
                out[_at(row), _at(role)], position, column = value, stop + 1, column + 1
                continue
            while text[_at(position)] == SPACE:
                position += 1
            start = position
            if text[_at(position)] == QUOTE:
                position = _until(text, position + 1, QUOTE, QUOTE)
            stop = position = _until(text, position, delimiter, delimiter)
            ended, position = text[_at(position)] == NEWLINE, position + 1
            while stop > start and (text[_at(stop - 1)] == RETURN or text[_at(stop - 1)] == SPACE):
                stop -= 1
            if stop == start and (column >= width or delimiter == SPACE):
                continue
            if stop > start + 1 and text[_at(start)] == QUOTE:
                start, stop = start + 1, stop - 1
            if role == LABEL:
                filled = _copy(text, start, stop, labels, filled)
            elif role >= 0:
                value = _dosage(text, start, stop)
                if value == np.inf:
                    return NOT_A_DOSAGE, row, 0, line, column
                out[_at(row), _at(role)] = value
            column += 1
        if column != width:
            return WRONG_WIDTH, row, 0, line, column
        row += 1
        ends[row] = filled
    return DONE, row, 0, 0, 0


@kernel
def _call(text: np.ndarray, position: int, out: np.ndarray, row: int, alleles: int, role: int) -> int:
    """Read a GT as the copies of each allele in two. Returns where it ends, or -1 if it is no call."""
    for allele in range(alleles):
        out[row + allele, role] = 0
    ploidy, absent = 0, False
    while True:
        start, allele = position, 0
        while ZERO <= text[_at(position)] <= ZERO + 9 and allele <= alleles:
            allele, position = allele * 10 + text[_at(position)] - ZERO, position + 1
        if text[_at(position)] == POINT and position == start:
            absent, position = True, position + 1
        if allele > alleles:
            return -1
        if allele:
            out[row + allele - 1, role] += 1
        ploidy += position > start
        if text[_at(position)] != SLASH and text[_at(position)] != BAR:
            break
        position += 1
    for allele in range(alleles):
        out[row + allele, role] *= np.nan if absent or not ploidy else 2 / ploidy
    return position


@kernel
def parse_vcf(
    text: np.ndarray,
    use: tuple[bool, bool, bool],
    roles: np.ndarray,
    out: np.ndarray,
    labels: np.ndarray,
    ends: np.ndarray,
) -> tuple[int, int, int, int, int]:
    """As parse_table, with a row for each ALT allele. `use` says whether to take GT, DS, and records that fail FILTER."""
    position, row, passed_over, width, last = 0, 0, 0, len(roles), len(text) - 1
    starts = np.empty(10, np.int64)
    while position < last:
        line = position
        if text[line] == HASH or text[line] == NEWLINE or text[line] == RETURN:
            position = _until(text, line, NEWLINE, NEWLINE) + 1
            continue
        for column in range(9):
            starts[column], position = position, _until(text, position, TAB, TAB) + 1
            if text[position - 1] == NEWLINE:
                return WRONG_WIDTH, row, passed_over, line, column + 1
        starts[9], gt, ds, field, start = position, -1, -1, 0, starts[8]
        while start < starts[9]:
            stop = _until(text, start, COLON, TAB)
            key = _word(text, start, stop)
            gt = field if key == _GT and use[0] and ds < 0 else gt
            ds = field if key == _DS and use[1] else ds
            field, start = field + 1, stop + 1
        verdict = _word(text, starts[6], _until(text, starts[6], SEMICOLON, TAB))
        if max(gt, ds) < 0 or not (use[2] or verdict == POINT or verdict == _PASS or verdict == _TYPED):  # noqa: SIM109
            position, passed_over = _until(text, position, NEWLINE, NEWLINE) + 1, passed_over + 1
            continue
        alleles, start = 0, starts[4]
        while start < starts[5]:
            filled, stop = ends[row + alleles], _until(text, start, COMMA, TAB)
            if row + alleles == len(out) or filled + stop - line >= len(labels):
                return FULL, row, passed_over, line, 0
            for column in range(4):
                filled = _copy(text, starts[column], starts[column + 1] - 1, labels, filled)
            ends[row + alleles + 1] = _copy(text, start, stop, labels, filled)
            alleles, start = alleles + 1, stop + 1
        column, ended, plain = 9, False, gt == 0 and alleles == 1
        while not ended:
            role, field = roles[_at(column)] if column < width else IGNORED, 0
            if (
                plain
                and role >= 0
                and text[_at(position)] | 1 == ZERO + 1
                and (text[_at(position + 1)] == BAR or text[_at(position + 1)] == SLASH)
                and text[_at(position + 2)] | 1 == ZERO + 1
                and (text[_at(position + 3)] == TAB or text[_at(position + 3)] == COLON)
            ):
                out[_at(row), _at(role)] = (text[_at(position)] & 1) + (text[_at(position + 2)] & 1)
                position, field = position + 4, 1
                if text[_at(position - 1)] == TAB:
                    column += 1
                    continue
                if ds == 1:
                    value, stop = _plain(text, position)
                    if value <= HIGHEST and (text[_at(stop)] == TAB or text[_at(stop)] == COLON):
                        out[_at(row), _at(role)], position, field = value, stop, 2
            elif role >= 0:
                for allele in range(alleles):
                    out[row + allele, role] = np.nan
            while role >= 0 and field <= max(gt, ds):
                stop = end = _until(text, position, COLON, TAB)
                stop -= text[_at(stop - 1)] == RETURN
                if field == gt and _call(text, position, out, row, alleles, role) != stop:
                    return NOT_A_DOSAGE, row, passed_over, line, column
                # Where DS is missing, as in merged files, the call stands.
                if field == ds and not (stop == position + 1 and text[_at(position)] == POINT):
                    for allele in range(alleles):
                        comma = min(stop, _until(text, position, COMMA, TAB))
                        value = _dosage(text, position, comma)
                        if value == np.inf or (comma == stop) != (allele == alleles - 1):
                            return NOT_A_DOSAGE, row, passed_over, line, column
                        out[_at(row + allele), _at(role)], position = value, comma + 1
                position, field = end, field + 1
                if text[_at(end)] != COLON:
                    break
                position += 1
            while text[_at(position)] != TAB and text[_at(position)] != NEWLINE:
                position += 1
            position, column, ended = position + 1, column + 1, text[_at(position)] == NEWLINE
        if column != width:
            return WRONG_WIDTH, row, passed_over, line, column
        row += alleles
    return DONE, row, passed_over, 0, 0
