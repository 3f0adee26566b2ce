#include "text/json/sniff.h"

#include "text/json/pull.h"
#include "text/lines.h"

#define LINES_BEFORE_MOST 20

bool lp_json_sniff(struct lp_slice head)
{
    head = lp_slice_trim(head);
    if (!lp_slice_starts(head, "["))
        return lp_slice_starts(head, "{");
    head = lp_slice_trim(lp_slice_after(head, 1));
    /* `gh api --slurp` puts pages, which may be arrays, in an array. */
    return head.size == 0 || *head.data == '{' || *head.data == ']' ||
           (*head.data == '[' && lp_slice_starts(lp_slice_trim(lp_slice_after(head, 1)), "{"));
}

bool lp_json_sniff_after_text(struct lp_slice head)
{
    if (lp_json_sniff(head))
        return false;
    for (int i = 0; i < LINES_BEFORE_MOST && head.size > 0; i++) {
        lp_lines_take(&head);
        if (lp_json_sniff(head))
            return true;
    }
    return false;
}

bool lp_json_key_is_among(struct lp_slice key, const char *choices)
{
    for (;; choices++) {
        struct lp_slice choice = {choices, strcspn(choices, "|/")};
        if (lp_slice_equal(key, choice))
            return true;
        choices += choice.size;
        if (*choices != '|')
            return false;
    }
}

static bool value_has(struct lp_pull *pull, const char *path)
{
    if (lp_pull_peek(pull) == LP_PULL_ARRAY && lp_pull_array(pull)) {
        while (lp_pull_item(pull))
            if (value_has(pull, path))
                return true;
        return false;
    }
    if (!lp_pull_object(pull))
        return false;
    const char *deeper = strchr(path, '/');
    for (struct lp_slice key; lp_pull_key(pull, &key);)
        if (lp_json_key_is_among(key, path) && (!deeper || value_has(pull, deeper + 1)))
            return true;
    return false;
}

bool lp_json_sniff_key(struct lp_slice head, const char *path)
{
    struct lp_error ignored;
    LP_AUTO(lp_stream_closep) struct lp_stream *stream = NULL;
    if (!lp_json_sniff(head) || lp_stream_open_memory("", head, &stream, &ignored) < 0)
        return false;
    LP_AUTO(lp_pull_done) struct lp_pull pull = lp_pull_start(stream, &ignored);
    pull.shell = true;
    while (lp_pull_document(&pull))
        if (value_has(&pull, path))
            return true;
    return false;
}
