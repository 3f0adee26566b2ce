#include "tasks/readers/status_words.h"

#include "tasks/set.h"

#define WORD(text)                                                                                 \
    {                                                                                              \
        text, sizeof(text) - 1                                                                     \
    }

static bool is_among(struct lp_slice word, const struct lp_slice *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (word.size == words[i].size && (*word.data | 0x20) == *words[i].data &&
            strncasecmp(word.data, words[i].data, word.size) == 0)
            return true;
    return false;
}

unsigned lp_task_status_flags(struct lp_slice status)
{
    static const struct lp_slice failures[] = {
        WORD("failed"),
        WORD("failure"),
        WORD("fail"),
        WORD("error"),
        WORD("timeout"),
        WORD("timed_out"),
        WORD("startup_failure"),
        WORD("node_fail"),
        WORD("boot_fail"),
        WORD("out_of_memory"),
        WORD("known-issue"),
        WORD("setup-failed"),
        WORD("system-failed"),
        WORD("system-unresponsive"),
        WORD("system-timed-out"),
        WORD("task-timed-out"),
        WORD("test-timed-out"),
    };
    return is_among(status, failures, LP_COUNT(failures)) ? LP_TASK_FAILED : 0;
}

unsigned lp_task_requester_flags(struct lp_slice requester)
{
    static const struct lp_slice mainline[] = {
        WORD("gitter_request"), WORD("trigger_request"), WORD("git_tag_request"),
        WORD("ad_hoc"),         WORD("mainline"),
    };
    static const struct lp_slice patch[] = {
        WORD("patch_request"),
        WORD("github_pull_request"),
        WORD("github_merge_request"),
        WORD("merge_test"),
        WORD("patch"),
        WORD("pull_request"),
        WORD("merge_request_event"),
    };
    if (is_among(requester, mainline, LP_COUNT(mainline)))
        return LP_TASK_MAINLINE;
    return is_among(requester, patch, LP_COUNT(patch)) ? LP_TASK_PATCH : 0;
}
