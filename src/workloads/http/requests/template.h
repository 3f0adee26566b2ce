/* Text with {{names}} in it, compiled once into pieces. Each value is escaped for where it lands,
 * unless it is written {{name | raw}}. "{{{{" stands for two braces. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/random.h"

/* What the text is. */
enum lp_template_syntax {
    LP_TEMPLATE_TEXT,
    LP_TEMPLATE_URL, /* A path and a query. It ends at a "#". */
    LP_TEMPLATE_HEADER,
    LP_TEMPLATE_FORM,
    LP_TEMPLATE_JSON, /* A value outside a string goes in as it is. */
    LP_TEMPLATE_XML,
};

enum lp_template_kind {
    LP_TEMPLATE_CONSTANT,
    LP_TEMPLATE_COLUMN,
    LP_TEMPLATE_SAVED,  /* By the user. */
    LP_TEMPLATE_SHARED, /* Saved by the setup. */
    LP_TEMPLATE_NUMBER,
    LP_TEMPLATE_SESSION,
    LP_TEMPLATE_UUID,
    LP_TEMPLATE_RANDOM,
};

#define LP_TEMPLATE_USES(kind) (1U << LP_TEMPLATE_##kind)

/* What a name stands for. */
struct lp_template_name {
    enum lp_template_kind kind;
    struct lp_slice constant;
    uint32_t index; /* Of a saved value or a data file. */
    uint32_t column;
};

/* Inside its owner's struct. It knows every name but random(). */
struct lp_template_scope {
    int (*find)(struct lp_template_scope *scope, const char *name, struct lp_template_name *out,
                struct lp_error *err);
};

/* What the names stand for in one request. */
struct lp_template_values {
    const char **rows; /* Of each data file. */
    struct lp_buffer *saved, *shared;
    uint64_t number, session;
    uint64_t uuid[2];
    struct lp_random *random;
};

/* A zeroed struct is the empty text. */
struct lp_template {
    uint32_t uses;       /* A union of LP_TEMPLATE_USES(); 0 if it never varies. */
    uint32_t data_files; /* A bit for each index. */
    struct lp_buffer constants;
    struct lp_template_piece *pieces;
    size_t piece_count;
};

void lp_template_done(struct lp_template *template);

/* Adds to the end. An error gives what the scope gave, and leaves the template as it was. Its
 * message quotes nothing but a name. */
int lp_template_add(struct lp_template *template, struct lp_slice text,
                    enum lp_template_syntax syntax, struct lp_template_scope *scope,
                    struct lp_error *err);
/* The same for text in which braces mean nothing. */
void lp_template_add_constant(struct lp_template *template, struct lp_slice text);

/* Gives the text, which lasts until `scratch` or the template changes. */
struct lp_slice lp_template_fill(const struct lp_template *template,
                                 const struct lp_template_values *values,
                                 struct lp_buffer *scratch);

/* Percent-encodes every byte but letters, digits and "-._~". */
void lp_template_escape_component(struct lp_slice value, struct lp_buffer *out);
/* Percent-encodes only what a request line cannot hold. */
void lp_template_escape_url(struct lp_slice value, struct lp_buffer *out);
