#include "text/json/syntax_error.h"

#include "base/memory.h"
#include "text/json/sniff.h"

static bool ends_with(struct lp_slice text, const char *end)
{
    return text.size >= strlen(end) &&
           lp_slice_is(lp_slice_after(text, text.size - strlen(end)), end);
}

/* Common mistakes of people and programs, where jansson says only what it expected. */
static const char *usual_cause(struct lp_slice text, const json_error_t *problem)
{
    const struct lp_slice read = {text.data, LP_MIN((size_t)problem->position, text.size)};
    if (json_error_code(problem) == json_error_null_character ||
        json_error_code(problem) == json_error_null_byte_in_key)
        return "a string holds \\u0000";
    if (json_error_code(problem) != json_error_invalid_syntax)
        return NULL;
    if (problem->line == 1 && !lp_slice_starts(lp_slice_trim(text), "[") &&
        lp_json_sniff_after_text(text))
        return LP_JSON_AFTER_TEXT;
    if ((ends_with(read, "}") || ends_with(read, "]")) &&
        ends_with(lp_slice_trim((struct lp_slice){read.data, read.size - 1}), ","))
        return "expected no comma before the closing bracket";
    if (ends_with(read, "NaN") || ends_with(read, "nan") || ends_with(read, "Infinity") ||
        ends_with(read, "inf"))
        return "NaN and Infinity are not numbers in JSON; write null";
    return ends_with(read, "/") || ends_with(read, "#") ? "JSON has no comments" : NULL;
}

int lp_json_explain_error(struct lp_slice text, const json_error_t *problem, struct lp_error *err)
{
    const char *cause = usual_cause(text, problem);
    if (cause)
        return lp_error_invalid(err, "not valid JSON: %s", cause);
    /* The text that jansson quotes could be a secret. */
    const char *quote = strstr(problem->text, " near ");
    int size = (int)(quote ? (size_t)(quote - problem->text) : strlen(problem->text));
    return lp_error_invalid(err, "not valid JSON: %.*s", size, problem->text);
}
