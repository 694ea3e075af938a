// What one cell holds. Nothing here depends on the locale.
#include "io/table_cells.h"

#include "base/numbers.h"

#include <math.h>
#include <string.h>

#define DIGITS "0123456789"
#define NO_BREAK_SPACE "\xC2\xA0"
#define MINUS_SIGN "\xE2\x88\x92"

enum {
    EXACT_DIGITS = 15, // a double holds any whole number of so many, and ten to these powers
    EXACT_POWER = 22,
    KEPT_DIGITS = 40,
};

static const struct {
    const char *text;
    cn_cell_kind kind;
} words[] = {
    // Only in these letter cases, since "Na" is sodium.
    {"?", CN_CELL_MISSING},     {"NA", CN_CELL_MISSING},        {"N/A", CN_CELL_MISSING},
    {"n/a", CN_CELL_MISSING},   {"<NA>", CN_CELL_MISSING},      {"NaN", CN_CELL_MISSING},
    {"nan", CN_CELL_MISSING},   {"NAN", CN_CELL_MISSING},       {"NULL", CN_CELL_MISSING},
    {"null", CN_CELL_MISSING},  {"<missing>", CN_CELL_MISSING}, {"<undefined>", CN_CELL_MISSING},
    {"#N/A", CN_CELL_MISSING},  {"#DIV/0!", CN_CELL_MISSING},   {"#VALUE!", CN_CELL_MISSING},
    {"#REF!", CN_CELL_MISSING}, {"#NUM!", CN_CELL_MISSING},     {"#NAME?", CN_CELL_MISSING},
    {"inf", CN_CELL_INFINITE},  {"Inf", CN_CELL_INFINITE},      {"Infinity", CN_CELL_INFINITE},
    {"TRUE", CN_CELL_TRUTH},    {"True", CN_CELL_TRUTH},        {"true", CN_CELL_TRUTH},
    {"FALSE", CN_CELL_TRUTH},   {"False", CN_CELL_TRUTH},       {"false", CN_CELL_TRUTH},
};

static bool is_space(char byte) {
    return byte == ' ' || byte == '\t' || byte == '\n';
}

static char *trimmed(char *text) {
    while (is_space(*text) || strncmp(text, NO_BREAK_SPACE, 2) == 0)
        text += is_space(*text) ? 1 : 2;
    size_t length = strlen(text);
    while ((length >= 1 && is_space(text[length - 1])) ||
           (length >= 2 && memcmp(text + length - 2, NO_BREAK_SPACE, 2) == 0))
        length -= is_space(text[length - 1]) ? 1 : 2;
    text[length] = '\0';
    return text;
}

static const char *after_sign(const char *text, bool *is_negative) {
    bool is_typeset = strncmp(text, MINUS_SIGN, strlen(MINUS_SIGN)) == 0;
    *is_negative = is_typeset || *text == '-';
    return text + (is_typeset ? strlen(MINUS_SIGN) : *text == '-' || *text == '+');
}

// The digits from `at` to `end`, without any mark among them, times ten to the power.
static double value_of(const char *at, const char *end, int64_t power) {
    static const double tens[EXACT_POWER + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                 1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    char plain[KEPT_DIGITS + 32];
    int count = 0;
    double whole = 0;
    for (; at < end; at++) {
        if (*at == '.' || *at == ',' || (*at == '0' && count == 0))
            continue;
        power += count == KEPT_DIGITS;
        if (count < KEPT_DIGITS) {
            plain[count++] = *at;
            whole = 10 * whole + (*at - '0');
        }
    }
    if (count == 0)
        return 0;
    if (count <= EXACT_DIGITS && llabs(power) <= EXACT_POWER)
        return power < 0 ? whole / tens[-power] : whole * tens[power];
    (void)snprintf(plain + count, sizeof plain - (size_t)count, "e%lld", (long long)power);
    return strtod(plain, NULL);
}

// Reads what follows the digits: nothing, or an exponent.
static bool read_power(const char *text, int64_t *power) {
    if (*text != 'e' && *text != 'E')
        return *text == '\0';
    bool is_negative = false;
    text = after_sign(text + 1, &is_negative);
    if (*text == '\0' || text[strspn(text, DIGITS)] != '\0')
        return false;
    for (; *text; text++)
        *power = cn_min(10 * *power + (*text - '0'), INT32_MAX);
    *power = is_negative ? -*power : *power;
    return true;
}

static bool read_number(const char *start, bool is_negative, cn_cell *cell) {
    size_t before = strspn(start, DIGITS);
    bool has_mark = start[before] == '.' || start[before] == ',';
    size_t after = has_mark ? strspn(start + before + 1, DIGITS) : 0;
    const char *end = start + before + has_mark + after;
    int64_t power = 0;
    if (before + after == 0 || (start[before] == ',' && after == 0) || !read_power(end, &power))
        return false;
    double size = value_of(start, end, power - (int64_t)after);
    cell->number = is_negative ? -size : size;
    cell->mark = (char)(has_mark ? start[before] : '\0');
    cell->may_be_grouped = after == 3 && before >= 1 && before <= 3 && *start != '0' && !*end;
    return true;
}

// As 1,234.5 or 1 234 567, with any of the spaces and apostrophes that are used for it.
static bool is_grouped(const char *text) {
    size_t first = strspn(text, DIGITS);
    size_t gap = strspn(text + first, ".,' " NO_BREAK_SPACE "\xE2\x80\xAF\x99");
    if (first < 1 || first > 3 || gap == 0)
        return false;
    const char *separator = text + first;
    const char *at = separator;
    while (strncmp(at, separator, gap) == 0 && strspn(at + gap, DIGITS) == 3)
        at += gap + 3;
    if (at > separator && (*at == '.' || *at == ',') && *at != *separator)
        at += 1 + strspn(at + 1, DIGITS);
    return at > separator && *at == '\0';
}

cn_cell cn_cell_of(char *text) {
    cn_cell cell = {.text = trimmed(text), .kind = CN_CELL_NUMBER};
    bool is_negative = false;
    const char *rest = after_sign(cell.text, &is_negative);
    if (read_number(rest, is_negative, &cell))
        return cell;
    cell.kind = *cell.text ? CN_CELL_TEXT : CN_CELL_EMPTY;
    if (is_grouped(rest))
        cell.kind = CN_CELL_GROUPED;
    for (int i = 0; i < CN_COUNT(words); i++)
        if (strcmp(words[i].kind == CN_CELL_INFINITE ? rest : cell.text, words[i].text) == 0)
            cell.kind = words[i].kind;
    cell.number = cell.kind == CN_CELL_TRUTH && (*rest == 't' || *rest == 'T');
    return cell;
}

bool cn_cell_is_whole(const cn_cell *cell) {
    return cell->kind == CN_CELL_NUMBER && cell->number == trunc(cell->number);
}
