#include "tasks/readers/split_ids.h"

#include <stdlib.h>

#define SEPARATORS " \t\n,;[]'\""
#define MOST_PIECES 32

/* An id's pieces, each followed by one space. */
struct form {
    char text[1024];
    size_t size;
};

struct index {
    struct lp_interner forms;
    uint32_t *ids; /* For each form. */
};

/* False if it does not fit. */
static bool add_pieces(struct form *form, const char *text)
{
    for (text += strspn(text, SEPARATORS); *text; text += strspn(text, SEPARATORS)) {
        size_t size = strcspn(text, SEPARATORS);
        if (size >= sizeof form->text - form->size)
            return false;
        memcpy(form->text + form->size, text, size);
        form->size += size;
        form->text[form->size++] = ' ';
        text += size;
    }
    return true;
}

static void add_id(struct index *index, const char *text, uint32_t id)
{
    if (!strpbrk(text, SEPARATORS))
        return;
    struct form form = {0};
    uint32_t count = index->forms.count;
    if (add_pieces(&form, text) &&
        lp_interner_add(&index->forms, (struct lp_slice){form.text, form.size}) == count)
        *LP_APPEND(index->ids, count) = id;
}

/* How many of these links make one id, which is left in `out`. */
static uint32_t take_link(const struct lp_task_set *set, const struct index *index,
                          uint32_t version, const struct lp_task_link *links, uint32_t count,
                          struct lp_task_link *out)
{
    struct form form = {0};
    uint32_t taken = 1;
    bool unknown = false;
    *out = links[0];
    for (uint32_t i = 0; i < LP_MIN(count, MOST_PIECES) && links[i].kind == out->kind; i++) {
        if (!add_pieces(&form, lp_interner_text(&set->ids, links[i].id)))
            break;
        unknown |= lp_task_set_find(set, links[i].id, version) == LP_NO_TASK;
        uint32_t found = lp_interner_find(&index->forms, (struct lp_slice){form.text, form.size});
        if (unknown && found != LP_NO_NAME) {
            out->id = index->ids[found];
            taken = i + 1;
        }
    }
    return taken;
}

void lp_task_rejoin_split_ids(struct lp_task_set *set, uint32_t first)
{
    struct index index = {0};
    for (uint32_t i = 0; i < set->count; i++)
        add_id(&index, lp_interner_text(&set->ids, set->tasks[i].id), set->tasks[i].id);
    for (uint32_t i = first; index.ids && i < set->count; i++) {
        struct lp_task *task = &set->tasks[i];
        uint32_t kept = 0;
        for (uint32_t at = 0; at < task->link_count;) {
            struct lp_task_link *links = &set->links[task->first_link];
            struct lp_task_link link;
            at += take_link(set, &index, task->version, links + at, task->link_count - at, &link);
            links[kept++] = link;
        }
        task->link_count = kept;
    }
    lp_interner_done(&index.forms);
    free(index.ids);
}
