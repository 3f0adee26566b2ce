#include "tasks/set.h"

#include <stdlib.h>

/* About the year 2116. With times inside this either way, no difference of two overflows. */
#define LAST_NS (INT64_MAX / 2)
#define PARTIAL_NOTES 5

struct lp_task_holder {
    uint32_t task; /* Of the first version to use the id, or LP_NO_TASK. */
    bool shared;   /* Other versions use it too, and are found in `pairs`. */
};

void lp_task_set_done(struct lp_task_set *set)
{
    struct lp_interner *names[] = {&set->versions,   &set->pools,  &set->hosts,
                                   &set->labels,     &set->pairs,  &set->step_names,
                                   &set->limit_keys, &set->partial};
    lp_task_ids_done(&set->ids);
    for (size_t i = 0; i < LP_COUNT(names); i++)
        lp_interner_done(names[i]);
    for (size_t i = 0; i < set->file_count; i++) {
        free(set->files[i].name);
        free(set->files[i].format);
    }
    lp_free_texts(set->notes, set->note_count);
    lp_reasons_done(&set->left_out);
    free(set->tasks);
    free(set->links);
    free(set->cells);
    free(set->details);
    free(set->members);
    free(set->ready_ns);
    free(set->steps);
    free(set->limits);
    free(set->machines);
    free(set->makespans);
    free(set->files);
    free(set->holders);
    free(set->pair_holders);
    *set = (struct lp_task_set){0};
}

void lp_task_set_drop_links(struct lp_task_set *set)
{
    free(LP_TAKE(set->links));
    free(LP_TAKE(set->ready_ns));
    set->ready_count = 0;
    free(LP_TAKE(set->holders));
    free(LP_TAKE(set->pair_holders));
    lp_interner_done(&set->pairs);
}

/* With every member named, GCC does not clear the struct first, which costs more than the rest. */
struct lp_task_record lp_task_record_blank(void)
{
    const struct lp_slice none = {"", 0};
    return (struct lp_task_record){
        .id = none,
        .name = none,
        .version = none,
        .pool = none,
        .host = none,
        .status = none,
        .group = none,
        .build = none,
        .columns = {none, none, none, none, none, none, none, none},
        .clock = LP_TASK_CLOCK_CALENDAR,
        .scheduled_ns = LP_TASK_NO_TIME,
        .start_ns = LP_TASK_NO_TIME,
        .finish_ns = LP_TASK_NO_TIME,
        .ready_ns = LP_TASK_NO_TIME,
        .attempt = 0,
        .priority = 0,
        .group_order = 0,
        .flags = 0,
        .left_out = NULL,
        .file = NULL,
        .line = 0,
    };
}

static uint32_t label_of(struct lp_interner *names, struct lp_slice text)
{
    return text.size > 0 ? lp_interner_add(names, text) : LP_NO_NAME;
}

/* Neighbouring records mostly agree, and a comparison costs less than a look-up. */
static uint32_t likely(struct lp_interner *names, struct lp_slice text, uint32_t guess)
{
    if (guess != LP_NO_NAME && lp_slice_equal(lp_interner_slice(names, guess), text))
        return guess;
    return lp_interner_add(names, text);
}

/* `near` is the task that has or names the id. */
static uint32_t id_of(struct lp_task_set *set, struct lp_slice text, const struct lp_task *near,
                      uint32_t guess)
{
    if (guess != LP_NO_NAME && lp_task_ids_is(&set->ids, guess, text))
        return guess;
    uint32_t id = lp_task_ids_add(&set->ids, text, near->version * 257 + near->pool);
    if (id == set->holder_count)
        LP_APPEND(set->holders, set->holder_count)->task = LP_NO_TASK;
    return id;
}

/* Where the record that stands for this id in this version is noted. */
static uint32_t *holder_of(struct lp_task_set *set, uint32_t id, uint32_t version)
{
    struct lp_task_holder *holder = &set->holders[id];
    if (holder->task == LP_NO_TASK || set->tasks[holder->task].version == version)
        return &holder->task;
    holder->shared = true;
    const uint32_t key[] = {id, version};
    uint32_t pair = lp_interner_add(&set->pairs, (struct lp_slice){(const char *)key, sizeof key});
    if (pair == set->pair_count)
        *LP_APPEND(set->pair_holders, set->pair_count) = LP_NO_TASK;
    return &set->pair_holders[pair];
}

uint32_t lp_task_set_find(const struct lp_task_set *set, uint32_t id, uint32_t version)
{
    const struct lp_task_holder *holder = &set->holders[id];
    if (!holder->shared || set->tasks[holder->task].version == version)
        return holder->task;
    const uint32_t key[] = {id, version};
    uint32_t pair = lp_interner_find(&set->pairs, (struct lp_slice){(const char *)key, sizeof key});
    return pair == LP_NO_NAME ? LP_NO_TASK : set->pair_holders[pair];
}

static int64_t time_of(int64_t ns, enum lp_task_clock clock)
{
    int64_t first_ns = clock == LP_TASK_CLOCK_CALENDAR ? LP_TASK_YEAR_2000_NS : -LAST_NS;
    return ns < first_ns || ns > LAST_NS ? LP_TASK_NO_TIME : ns;
}

static struct lp_task task_of(struct lp_task_set *set, const struct lp_task_record *record)
{
    const struct lp_task *last = set->count > 0 ? &set->tasks[set->count - 1] : NULL;
    struct lp_task task = {
        .scheduled_ns = time_of(record->scheduled_ns, record->clock),
        .start_ns = time_of(record->start_ns, record->clock),
        .finish_ns = time_of(record->finish_ns, record->clock),
        .version = likely(&set->versions, record->version, last ? last->version : LP_NO_NAME),
        .pool = likely(&set->pools, record->pool, last ? last->pool : LP_NO_NAME),
        .name = label_of(&set->labels, record->name),
        .group = label_of(&set->labels, record->group),
        .status = record->status.size > 0
                      ? likely(&set->labels, record->status, last ? last->status : LP_NO_NAME)
                      : LP_NO_NAME,
        .host = label_of(&set->hosts, record->host),
        .first_link = set->link_count,
        .earlier = LP_NO_TASK,
        .priority = record->priority,
        .attempt = (uint16_t)LP_MIN(record->attempt, UINT16_MAX),
        .flags = (uint16_t)record->flags,
    };
    task.id = id_of(set, record->id, &task, LP_NO_NAME);
    if (record->clock == LP_TASK_CLOCK_NONE)
        task.flags |= LP_TASK_UNTIMED | LP_TASK_UNQUEUED;
    if (task.flags & LP_TASK_UNQUEUED)
        task.scheduled_ns = task.start_ns;
    return task;
}

/* Why its times cannot be used, or NULL. */
static const char *judge_times(struct lp_task *task)
{
    if (task->scheduled_ns == LP_TASK_NO_TIME || task->finish_ns == LP_TASK_NO_TIME)
        return "missing_time";
    if (task->start_ns == LP_TASK_NO_TIME) {
        if (task->finish_ns < task->scheduled_ns)
            return "missing_time";
        task->flags |= LP_TASK_ABANDONED;
        return "never_started";
    }
    if (task->finish_ns < task->start_ns)
        return "finish_before_start";
    if (task->start_ns >= task->scheduled_ns)
        return NULL;
    bool over_before_queued = task->finish_ns <= task->scheduled_ns;
    return task->attempt > 0 && over_before_queued ? "carried_over" : "start_before_scheduled";
}

/* Why it adds nothing to the records that its id already has, or NULL. */
static const char *judge_repeat(const struct lp_task_set *set, const struct lp_task *task,
                                uint32_t held)
{
    for (; held != LP_NO_TASK; held = set->tasks[held].earlier) {
        const struct lp_task *other = &set->tasks[held];
        bool same_run = other->start_ns == task->start_ns && other->finish_ns == task->finish_ns;
        if (!(other->flags & LP_TASK_USED)) {
            /* A later export may hold the finished form of what an earlier one caught running. */
            bool same = same_run && other->scheduled_ns == task->scheduled_ns;
            return same && other->attempt == task->attempt ? "duplicate" : NULL;
        }
        if (other->attempt == task->attempt)
            return "duplicate";
        if (same_run && !(task->flags & LP_TASK_UNTIMED))
            return "carried_over";
        if (other->attempt < task->attempt)
            break;
    }
    return NULL;
}

/* Puts a task among its id's attempts, which are chained from the last to the first. */
static void enter(struct lp_task_set *set, uint32_t *holder, uint32_t index)
{
    struct lp_task *task = &set->tasks[index];
    if (*holder == LP_NO_TASK) {
        *holder = index;
        return;
    }
    struct lp_task *held = &set->tasks[*holder];
    if (!(task->flags & LP_TASK_USED)) {
        task->flags |= LP_TASK_REPLACED;
    } else if (!(held->flags & LP_TASK_USED) || held->attempt < task->attempt) {
        task->earlier = held->flags & LP_TASK_USED ? *holder : LP_NO_TASK;
        held->flags |= LP_TASK_REPLACED;
        *holder = index;
    } else {
        while (held->earlier != LP_NO_TASK && set->tasks[held->earlier].attempt > task->attempt)
            held = &set->tasks[held->earlier];
        task->earlier = held->earlier;
        task->flags |= LP_TASK_REPLACED;
        held->earlier = index;
    }
}

/* For the task added last. A time after its start is no ready time. */
static void note_ready(struct lp_task_set *set, int64_t ready_ns)
{
    if (ready_ns == LP_TASK_NO_TIME || ready_ns > set->tasks[set->count - 1].start_ns)
        return;
    while (set->ready_count < set->count)
        *LP_APPEND(set->ready_ns, set->ready_count) = LP_TASK_NO_TIME;
    set->ready_ns[set->count - 1] = LP_MAX(set->ready_ns[set->count - 1], ready_ns);
}

static void keep(struct lp_task_set *set, const struct lp_task_record *record,
                 const struct lp_task *task, uint32_t *holder)
{
    if (set->column_count > 0) {
        set->cells = lp_make_room(set->cells, set->count, set->column_count * sizeof *set->cells);
        for (size_t i = 0; i < set->column_count; i++)
            set->cells[set->count * set->column_count + i] =
                label_of(&set->labels, record->columns[i]);
    }
    *LP_APPEND(set->tasks, set->count) = *task;
    note_ready(set, time_of(record->ready_ns, record->clock));
    if (task->flags & LP_TASK_ONE_HOST && task->group != LP_NO_NAME)
        *LP_APPEND(set->members, set->member_count) =
            (struct lp_task_member){set->count - 1, task->version, task->group,
                                    label_of(&set->labels, record->build), record->group_order};
    enter(set, holder, set->count - 1);
    set->linkable = true;
}

void lp_task_set_add(struct lp_task_set *set, const struct lp_task_record *record)
{
    if (record->id.size == 0) {
        lp_task_set_leave_out(set, "no_id", record->file, record->line);
        return;
    }
    struct lp_task task = task_of(set, record);
    uint32_t *holder = holder_of(set, task.id, task.version);
    const char *reason = judge_repeat(set, &task, *holder);
    if (reason) {
        lp_task_set_leave_out(set, reason, record->file, record->line);
        return;
    }
    if (task.flags & LP_TASK_DISPLAY)
        reason = "display";
    else
        reason = record->left_out ? record->left_out : judge_times(&task);
    if (reason) {
        lp_task_set_leave_out(set, reason, record->file, record->line);
    } else {
        set->read++;
        task.flags |= LP_TASK_USED;
        set->calendar |= record->clock == LP_TASK_CLOCK_CALENDAR;
        set->relative |= record->clock == LP_TASK_CLOCK_RELATIVE;
    }
    keep(set, record, &task, holder);
}

void lp_task_set_add_join(struct lp_task_set *set, struct lp_slice id, struct lp_slice version)
{
    struct lp_task_record record = lp_task_record_blank();
    record.id = id;
    record.version = version;
    record.flags = LP_TASK_JOIN;
    struct lp_task task = task_of(set, &record);
    keep(set, &record, &task, holder_of(set, task.id, task.version));
}

/* What the task before has at the place of the last task's next link. */
static uint32_t likely_link(const struct lp_task_set *set)
{
    const struct lp_task *task = &set->tasks[set->count - 1];
    if (set->count == 1 || task[-1].link_count <= task->link_count)
        return LP_NO_NAME;
    return set->links[task[-1].first_link + task->link_count].id;
}

void lp_task_set_link(struct lp_task_set *set, enum lp_task_link_kind kind, struct lp_slice id,
                      int64_t finish_ns)
{
    if (!set->linkable || id.size == 0)
        return;
    struct lp_task *task = &set->tasks[set->count - 1];
    if (finish_ns >= LP_TASK_YEAR_2000_NS)
        note_ready(set, finish_ns);
    uint32_t number = id_of(set, id, task, likely_link(set));
    *LP_APPEND(set->links, set->link_count) =
        (struct lp_task_link){.id = number, .kind = (uint8_t)kind};
    task->link_count++;
}

void lp_task_set_link_later(struct lp_task_set *set, uint32_t index, enum lp_task_link_kind kind,
                            uint32_t id)
{
    struct lp_task *task = &set->tasks[index];
    if (task->first_link + task->link_count != set->link_count) {
        const uint32_t from = task->first_link;
        task->first_link = set->link_count;
        for (uint32_t i = 0; i < task->link_count; i++) {
            const struct lp_task_link link = set->links[from + i];
            *LP_APPEND(set->links, set->link_count) = link;
        }
    }
    *LP_APPEND(set->links, set->link_count) = (struct lp_task_link){id, (uint8_t)kind};
    task->link_count++;
    set->linkable = false;
}

static struct lp_task_detail no_detail(const struct lp_task_set *set, uint32_t task)
{
    return (struct lp_task_detail){task, 1, LP_NO_NAME, set->step_count, 0};
}

/* Of the task added last; NULL if that record was not used. */
static struct lp_task_detail *last_detail(struct lp_task_set *set)
{
    if (!set->linkable || !(set->tasks[set->count - 1].flags & LP_TASK_USED))
        return NULL;
    if (set->detail_count == 0 || set->details[set->detail_count - 1].task != set->count - 1)
        *LP_APPEND(set->details, set->detail_count) = no_detail(set, set->count - 1);
    return &set->details[set->detail_count - 1];
}

void lp_task_set_add_step(struct lp_task_set *set, struct lp_slice name, int64_t run_ns)
{
    struct lp_task_detail *detail = run_ns > 0 ? last_detail(set) : NULL;
    if (!detail)
        return;
    const struct lp_task *task = &set->tasks[detail->task];
    *LP_APPEND(set->steps, set->step_count) = (struct lp_task_step){
        lp_interner_add(&set->step_names, name), LP_MIN(run_ns, task->finish_ns - task->start_ns)};
    detail->step_count++;
}

void lp_task_set_take_cores(struct lp_task_set *set, int64_t cores)
{
    struct lp_task_detail *detail = cores > 1 ? last_detail(set) : NULL;
    if (detail)
        detail->slots = (uint32_t)LP_MIN(cores, INT32_MAX);
}

void lp_task_set_limit(struct lp_task_set *set, const char *key, const char *name, uint32_t size,
                       bool suspected)
{
    struct lp_task_detail *detail = last_detail(set);
    if (!detail)
        return;
    uint32_t count = set->limit_keys.count;
    detail->limit = lp_interner_add(&set->limit_keys, lp_slice_of(key));
    if (detail->limit == count)
        *LP_APPEND(set->limits, count) = (struct lp_task_limit){
            lp_interner_add(&set->labels, lp_slice_of(name)), size, suspected};
}

struct lp_task_detail lp_task_set_detail(const struct lp_task_set *set, uint32_t task)
{
    for (uint32_t low = 0, high = set->detail_count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (set->details[middle].task == task)
            return set->details[middle];
        if (set->details[middle].task < task)
            low = middle + 1;
        else
            high = middle;
    }
    return no_detail(set, task);
}

int64_t lp_task_set_step_ns(const struct lp_task_set *set, uint32_t task, uint32_t name)
{
    const struct lp_task_detail detail = lp_task_set_detail(set, task);
    int64_t sum_ns = 0;
    for (uint32_t i = detail.first_step; i < detail.first_step + detail.step_count; i++)
        if (set->steps[i].name == name)
            sum_ns += LP_MIN(set->steps[i].run_ns,
                             set->tasks[task].finish_ns - set->tasks[task].start_ns - sum_ns);
    return sum_ns;
}

void lp_task_set_add_machine(struct lp_task_set *set, struct lp_slice pool, uint32_t cores)
{
    *LP_APPEND(set->machines, set->machine_count) =
        (struct lp_task_machine){lp_interner_add(&set->pools, pool), cores};
}

void lp_task_set_mark_partial(struct lp_task_set *set, struct lp_slice version,
                              const char *evidence)
{
    if (lp_interner_add(&set->partial, version) < PARTIAL_NOTES)
        lp_task_set_note(set,
                         "The listing of %.*s is partial: %s. Fetch every page, and give them "
                         "together.",
                         LP_SLICE_ARGUMENTS(version), evidence);
}

bool lp_task_set_is_partial(const struct lp_task_set *set, uint32_t version)
{
    return set->partial.count > 0 &&
           lp_interner_find(&set->partial, lp_interner_slice(&set->versions, version)) !=
               LP_NO_NAME;
}

struct lp_slice lp_task_set_name(const struct lp_task_set *set, const struct lp_task *task,
                                 struct lp_buffer *buffer)
{
    return task->name == LP_NO_NAME ? lp_task_ids_text(&set->ids, task->id, buffer)
                                    : lp_interner_slice(&set->labels, task->name);
}

/* Without a number that is set apart at its end: " 2/8", "-2", "_ID0002". */
static size_t without_number(const char *text, size_t size)
{
    size_t end = size;
    while (end > 0 && (lp_is_digit(text[end - 1]) || (text[end - 1] == '/' && end < size &&
                                                      end > 1 && lp_is_digit(text[end - 2]))))
        end--;
    if (end < size && end > 2 && memcmp(text + end - 2, "ID", 2) == 0)
        end -= 2;
    return end < size && end > 1 && strchr(" -_#", text[end - 1]) ? end - 1 : size;
}

struct lp_slice lp_task_stem(struct lp_slice name, struct lp_buffer *buffer)
{
    buffer->size = 0;
    char *text = lp_buffer_room(buffer, name.size);
    size_t size = 0, depth = 0;
    for (size_t i = 0; i < name.size; i++) {
        const char c = name.data[i];
        if ((c == '(' || c == '[') && (depth > 0 || (size > 1 && name.data[i - 1] == ' '))) {
            while (depth == 0 && size > 1 && (text[size - 1] == ' ' || text[size - 1] == ':'))
                size--;
            depth++;
        } else if (depth > 0) {
            depth -= c == ')' || c == ']';
        } else {
            text[size++] = c;
        }
    }
    buffer->size = without_number(text, size);
    return lp_buffer_terminate(buffer);
}

void lp_task_set_leave_out(struct lp_task_set *set, const char *reason, const char *file,
                           uint64_t line)
{
    set->read++;
    set->linkable = false;
    lp_reasons_count(&set->left_out, reason, file, line);
}

void lp_task_set_renumber_attempts(struct lp_task_set *set, uint32_t first)
{
    for (uint32_t i = first; i < set->count; i++)
        if (set->tasks[i].attempt == 0 &&
            (set->tasks[i].flags & (LP_TASK_USED | LP_TASK_UNNUMBERED)) == LP_TASK_USED)
            return;
    for (uint32_t i = first; i < set->count; i++)
        if (set->tasks[i].attempt > 0)
            set->tasks[i].attempt--;
}

void lp_task_set_add_makespan(struct lp_task_set *set, struct lp_slice version, int64_t makespan_ns,
                              uint32_t cores)
{
    *LP_APPEND(set->makespans, set->makespan_count) = (struct lp_task_makespan){
        .version = lp_interner_add(&set->versions, version),
        .makespan_ns = makespan_ns,
        .cores = cores,
    };
}

void lp_task_set_add_file(struct lp_task_set *set, const char *name, const char *format)
{
    *LP_APPEND(set->files, set->file_count) =
        (struct lp_task_file){.name = lp_strdup(name), .format = lp_strdup(format)};
}

void lp_task_set_note(struct lp_task_set *set, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LP_AUTO(lp_freep) char *note = lp_vformat(format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < set->note_count; i++)
        if (strcmp(set->notes[i], note) == 0)
            return;
    *LP_APPEND(set->notes, set->note_count) = LP_TAKE(note);
}

const char *lp_task_set_label(const struct lp_task_set *set, uint32_t label)
{
    return label == LP_NO_NAME ? NULL : lp_interner_text(&set->labels, label);
}
