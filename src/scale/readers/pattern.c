#include "scale/readers/pattern.h"

#include <stdlib.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct lp_pattern {
    pcre2_code *code;
    pcre2_match_data *match;
    const char *subject;
};

int lp_pattern_new(const char *text, struct lp_pattern **out, struct lp_error *err)
{
    int code = 0;
    PCRE2_SIZE offset = 0;
    pcre2_code *compiled =
        pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, &code, &offset, NULL);
    if (!compiled) {
        PCRE2_UCHAR cause[200];
        pcre2_get_error_message(code, cause, sizeof(cause));
        return lp_error_invalid(err, "%s, at character %zu of \"%s\"", (const char *)cause, offset,
                                text);
    }
    pcre2_jit_compile(compiled, PCRE2_JIT_COMPLETE); /* Where it fails, the interpreter runs. */
    *out = lp_alloc(sizeof(**out));
    (*out)->code = compiled;
    (*out)->match = pcre2_match_data_create_from_pattern(compiled, NULL);
    if (!(*out)->match)
        abort();
    return 0;
}

void lp_pattern_free(struct lp_pattern *pattern)
{
    if (!pattern)
        return;
    pcre2_match_data_free(pattern->match);
    pcre2_code_free(pattern->code);
    free(pattern);
}

bool lp_pattern_has_group(const struct lp_pattern *pattern, const char *name)
{
    return pcre2_substring_number_from_name(pattern->code, (PCRE2_SPTR)name) > 0;
}

int lp_pattern_match(struct lp_pattern *pattern, struct lp_slice subject)
{
    pattern->subject = subject.data;
    PCRE2_SPTR text = (PCRE2_SPTR)subject.data;
    int rc = pcre2_match(pattern->code, text, subject.size, 0, 0, pattern->match, NULL);
    if (rc == PCRE2_ERROR_JIT_STACKLIMIT)
        rc = pcre2_match(pattern->code, text, subject.size, 0, PCRE2_NO_JIT, pattern->match, NULL);
    return rc >= 0 ? 1 : rc == PCRE2_ERROR_NOMATCH ? 0 : -E2BIG;
}

int lp_pattern_group_number(const struct lp_pattern *pattern, const char *name)
{
    return pcre2_substring_number_from_name(pattern->code, (PCRE2_SPTR)name);
}

struct lp_slice lp_pattern_group(const struct lp_pattern *pattern, const char *name)
{
    return lp_pattern_group_at(pattern, name ? lp_pattern_group_number(pattern, name)
                                             : pcre2_get_ovector_count(pattern->match) > 1);
}

struct lp_slice lp_pattern_group_at(const struct lp_pattern *pattern, int number)
{
    if (number < 0)
        return lp_slice_of("");
    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(pattern->match) + 2 * (size_t)number;
    if (ends[0] == PCRE2_UNSET || ends[1] < ends[0])
        return lp_slice_of("");
    return (struct lp_slice){pattern->subject + ends[0], ends[1] - ends[0]};
}
