/* Plans read from YAML text, as the file "p" on a machine with four usable CPUs. */
#pragma once

#include <stdlib.h>

#include "plan/plan.h"
#include "text/yaml.h"
#include "unit.h"

#define NODE LP_AUTO(lp_node_freep) struct lp_node
#define PLAN(name, text) LP_AUTO(lp_plan_done) struct lp_plan name = plan_of(text)

/* abort() tells the analyser what fail_msg() does not: nothing follows. */
#define assert_done(call, err)                                                                     \
    do {                                                                                           \
        if ((call) < 0) {                                                                          \
            fail_msg("%s", (err).text);                                                            \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

static inline struct lp_node *document_of(const char *text)
{
    LP_AUTO(lp_input_done) struct lp_input input = {"p", lp_strdup(text), strlen(text)};
    struct lp_node *node = NULL;
    struct lp_error err;
    assert_done(lp_yaml_parse(&input, &node, &err), err);
    return node;
}

static inline struct lp_plan plan_from(const struct lp_node *document)
{
    struct lp_plan plan = {0};
    struct lp_error err;
    assert_done(lp_plan_read(document, 4, &plan, &err), err);
    return plan;
}

static inline struct lp_plan plan_of(const char *text)
{
    NODE *document = document_of(text);
    return plan_from(document);
}

static inline void assert_plan_refused(const char *text, const char *part)
{
    NODE *document = document_of(text);
    LP_AUTO(lp_plan_done) struct lp_plan plan = {0};
    struct lp_error err;
    assert_int_equal(lp_plan_read(document, 4, &plan, &err), -EINVAL);
    assert_contains(err.text, part);
}
