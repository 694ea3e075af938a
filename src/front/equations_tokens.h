// The words of the equation language.
#ifndef CN_FRONT_EQUATIONS_TOKENS_H
#define CN_FRONT_EQUATIONS_TOKENS_H

#include "base/text.h"

typedef enum {
    CN_TOKEN_END,
    CN_TOKEN_LINE_END,
    CN_TOKEN_NUMBER,
    CN_TOKEN_NAME,
    CN_TOKEN_SYMBOL, // an operator, a bracket or a keyword
} cn_token_kind;

typedef struct {
    cn_token_kind kind;
    const char *start;
    size_t length;
    const char *symbol; // its usual spelling, such as "^" for **; empty for other kinds
    double number;
} cn_token;

// Reads the first token from `text` on, past spaces and comments. Sets `start` even on failure.
clnet_status cn_token_read(const char *text, cn_token *token);

// The token's own text, cut short if it is long.
cn_phrase cn_token_text(const cn_token *token);

// The token as a message names it.
cn_phrase cn_token_phrase(const cn_token *token);

#endif
