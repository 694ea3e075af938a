#include "front/equations_tokens.h"

#include "base/numbers.h"
#include "base/plain_locale.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

enum { LONGEST_NAME = 100 };

// Longer spellings come before those that they start with.
static const struct {
    const char *spelling;
    const char *symbol; // where it differs
} symbols[] = {
    {"**=", "^="}, {"**", "^"},  {"&&", "and"},  {"||", "or"}, {"<=", NULL},  {">=", NULL},
    {"==", NULL},  {"!=", NULL}, {"+=", NULL},   {"-=", NULL}, {"*=", NULL},  {"/=", NULL},
    {"%=", NULL},  {"^=", NULL}, {"!", "not"},   {"+", NULL},  {"-", NULL},   {"*", NULL},
    {"/", NULL},   {"%", NULL},  {"^", NULL},    {"<", NULL},  {">", NULL},   {"=", NULL},
    {"(", NULL},   {")", NULL},  {"[", NULL},    {"]", NULL},  {"{", NULL},   {"}", NULL},
    {",", NULL},   {":", NULL},  {";", NULL},    {"?", NULL},  {"and", NULL}, {"or", NULL},
    {"not", NULL}, {"if", NULL}, {"else", NULL},
};

// With `word_length` above 0, only a keyword of that length matches.
static bool read_symbol(cn_token *token, size_t word_length) {
    for (int i = 0; i < CN_COUNT(symbols); i++) {
        size_t length = strlen(symbols[i].spelling);
        if ((word_length == 0 || length == word_length) &&
            strncmp(token->start, symbols[i].spelling, length) == 0) {
            token->kind = CN_TOKEN_SYMBOL;
            token->length = length;
            token->symbol = symbols[i].symbol ? symbols[i].symbol : symbols[i].spelling;
            return true;
        }
    }
    return false;
}

static clnet_status read_word(cn_token *token) {
    token->kind = CN_TOKEN_NAME;
    token->length = strspn(token->start, LETTERS DIGITS);
    if (token->length > LONGEST_NAME)
        return CN_FAIL(CLNET_ERROR_INPUT, "a name has at most %d characters", LONGEST_NAME);
    read_symbol(token, token->length);
    return CLNET_OK;
}

static clnet_status read_number(cn_token *token) {
    locale_t own = (locale_t)0;
    CN_TRY(cn_plain_locale_begin(&own));
    char *end = NULL;
    token->number = strtod(token->start, &end);
    cn_plain_locale_end(own);

    size_t trailing = strspn(end, LETTERS DIGITS ".");
    token->kind = CN_TOKEN_NUMBER;
    token->length = (size_t)(end - token->start) + trailing;
    if (trailing > 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s is not a number; a product needs its *",
                       cn_token_phrase(token).text);
    if (isinf(token->number))
        return CN_FAIL(CLNET_ERROR_INPUT, "the number %s is too large", cn_token_text(token).text);
    return CLNET_OK;
}

static clnet_status refuse_character(unsigned char character) {
    if (character == '&' || character == '|')
        return CN_FAIL(CLNET_ERROR_INPUT, "there is no operator %c; write \"%s\"", character,
                       character == '&' ? "and" : "or");
    if (character > ' ' && character <= '~')
        return CN_FAIL(CLNET_ERROR_INPUT, "unexpected character '%c'", character);
    return CN_FAIL(CLNET_ERROR_INPUT, "unexpected byte 0x%02X; equations are plain ASCII",
                   character);
}

static bool is_one_of(char character, const char *set) {
    return character && strchr(set, character);
}

clnet_status cn_token_read(const char *text, cn_token *token) {
    text += strspn(text, " \t\r");
    if (*text == '#')
        text += strcspn(text, "\n");
    *token = (cn_token){.kind = CN_TOKEN_END, .start = text, .symbol = ""};
    if (!*text)
        return CLNET_OK;
    if (*text == '\n') {
        token->kind = CN_TOKEN_LINE_END;
        token->length = 1;
        return CLNET_OK;
    }
    if (is_one_of(*text, LETTERS))
        return read_word(token);
    if (is_one_of(text[*text == '.'], DIGITS))
        return read_number(token);
    // C and Python give this two meanings, and either guess could be wrong in silence.
    if (text[0] == '/' && text[1] == '/')
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "there is no //; comments start with #, and quotient(a, b) divides down");
    return read_symbol(token, 0) ? CLNET_OK : refuse_character((unsigned char)*text);
}

cn_phrase cn_token_text(const cn_token *token) {
    return cn_phrase_of("%.*s", (int)cn_min((int64_t)token->length, LONGEST_NAME), token->start);
}

cn_phrase cn_token_phrase(const cn_token *token) {
    if (token->kind == CN_TOKEN_END || token->kind == CN_TOKEN_LINE_END)
        return cn_phrase_of("the end of the %s", token->kind == CN_TOKEN_END ? "text" : "line");
    return cn_phrase_of("\"%s\"", cn_token_text(token).text);
}
