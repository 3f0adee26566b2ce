/* Recorded tasks as they were read, in arrays compact enough for millions: 72 bytes a task and 8 a
 * link, beside the text of its id. A zeroed struct is an empty set. One thread at a time.
 *
 * A reader fills a struct lp_task_record, calls lp_task_set_add() and then, for that task,
 * lp_task_set_link() for each id that it names. Those ids may come later, or never. Bad dates,
 * duplicates and carried-over jobs are judged and counted here, so readers need not look. */
#pragma once

#include "base/interner.h"
#include "base/memory.h"
#include "base/reasons.h"
#include "tasks/ids.h"

/* Signed, unlike LP_S, since a recorded time may lie before its origin. */
#define LP_SECOND_NS INT64_C(1000000000)
#define LP_MINUTE_NS (60 * LP_SECOND_NS)
#define LP_TASK_YEAR_2000_NS (946684800 * LP_SECOND_NS)

#define LP_TASK_NO_TIME INT64_MIN
#define LP_NO_TASK UINT32_MAX
#define LP_TASK_MAX_COLUMNS 8

enum lp_task_clock {
    LP_TASK_CLOCK_CALENDAR, /* Nanoseconds since 1970. Anything before 2000 means "not set". */
    LP_TASK_CLOCK_RELATIVE, /* Nanoseconds since any origin; 0 is a time like any other. */
    LP_TASK_CLOCK_NONE,     /* Only run times are known: start is 0 and finish the run time. */
};

enum lp_task_flag {
    /* A reader sets these. */
    LP_TASK_FAILED = 1 << 0,    /* It ran and failed. Cancelled is not failed. */
    LP_TASK_PATCH = 1 << 1,     /* Of a patch, pull request or merge request. */
    LP_TASK_MAINLINE = 1 << 2,  /* With neither, it is not known which. */
    LP_TASK_DISPLAY = 1 << 3,   /* A heading over other tasks; its times are ignored. */
    LP_TASK_ONE_HOST = 1 << 4,  /* Its group runs on one host, one task after another. */
    LP_TASK_UNQUEUED = 1 << 5,  /* The format has no scheduled time, so the wait is unknown. */
    LP_TASK_OWN_READY = 1 << 6, /* Its ready time binds even where its dependencies are known. */
    LP_TASK_PRIORITY = 1 << 7,  /* Its priority is known. */
    /* The set adds these. */
    LP_TASK_USED = 1 << 8,       /* Without it, it is only a junction that edges pass through. */
    LP_TASK_UNTIMED = 1 << 9,    /* From LP_TASK_CLOCK_NONE. Implies LP_TASK_UNQUEUED. */
    LP_TASK_REPLACED = 1 << 10,  /* Another record stands for its id: a later attempt, if used. */
    LP_TASK_ABANDONED = 1 << 11, /* Not used: it was queued and ended without ever starting. */
    LP_TASK_JOIN = 1 << 12,      /* Not a record at all; see lp_task_set_add_join(). */
    /* A reader's again. */
    LP_TASK_UNNUMBERED = 1 << 13, /* Its attempt is not known, and is taken to be the first. */
    LP_TASK_INFER = 1 << 14,      /* Its edges are to be inferred from the times. */
};

/* One record as a reader found it; the text is borrowed for the call. Begin with
 * lp_task_record_blank(), and leave alone what the format lacks. */
struct lp_task_record {
    /* Unique in its version. Every attempt at a task carries the same id, so where a format gives
     * each attempt its own, a reader passes that of the last one. */
    struct lp_slice id;
    struct lp_slice name; /* For people, and to find "the same task" in other versions. */
    struct lp_slice version, pool, host, status;
    struct lp_slice group, build; /* A group's members share version, build and group. */
    enum lp_task_clock clock;
    int64_t scheduled_ns, start_ns, finish_ns;
    /* When the source says that nothing blocked it any more. It counts where a dependency is
     * missing from the input, or with LP_TASK_OWN_READY. */
    int64_t ready_ns;
    uint32_t attempt; /* From 0. */
    int32_t priority, group_order;
    unsigned flags;
    /* A reason of the reader's own not to use it, such as "skipped", "not_a_job" or
     * "carried_over"; NULL for none. Edges still pass through it. */
    const char *left_out;
    const char *file; /* Its place, for messages; NULL and 0 where unknown. */
    uint64_t line;
    /* As the set's column_names. Last, so that a copy can stop short of those not in use. */
    struct lp_slice columns[LP_TASK_MAX_COLUMNS];
};

enum lp_task_link_kind {
    LP_TASK_NEEDS,        /* A dependency that the input, or a workflow file, states. */
    LP_TASK_NEEDS_ONLY,   /* The same, but not on the tasks which that one generates. */
    LP_TASK_FOLLOWS,      /* A dependency that the reader inferred, as from the order of stages. */
    LP_TASK_INFERRED,     /* One that it guessed from the times alone. */
    LP_TASK_GENERATED_BY, /* The task that created this one. */
    LP_TASK_HAS_MEMBER,   /* From a display task to one of its execution tasks. */
    LP_TASK_MEMBER_OF,    /* The other way. Either or both may be given. */
};

struct lp_task_link {
    uint32_t id;  /* In `ids`. */
    uint8_t kind; /* An enum lp_task_link_kind. */
};

struct lp_task {
    int64_t scheduled_ns, start_ns, finish_ns; /* In this order, if it is used. */
    uint16_t attempt, flags;      /* Beside the times, since the analysis reads them together. */
    uint32_t pool, id, version;   /* In `pools`, `ids` and `versions`. */
    uint32_t name, group, status; /* In `labels`, or LP_NO_NAME. */
    uint32_t host;                /* In `hosts`, or LP_NO_NAME. */
    uint32_t first_link, link_count;
    uint32_t earlier; /* The used attempt before this one, or LP_NO_TASK. */
    int32_t priority;
};

/* A task of a group that runs on one host. */
struct lp_task_member {
    uint32_t task, version, group, build;
    int32_t order;
};

/* What a source says of a whole version, where its tasks have no times. */
struct lp_task_makespan {
    uint32_t version;
    int64_t makespan_ns;
    uint32_t cores; /* 0 if unknown. */
};

struct lp_task_step {
    uint32_t name; /* In `step_names`. */
    int64_t run_ns;
};

/* Only so many of its tasks may run at once, whatever hosts are free. */
struct lp_task_limit {
    uint32_t name;  /* In `labels`: `max-parallel: 2 of "test"`. Many limits may have one name. */
    uint32_t size;  /* 0 if it is not known. */
    bool suspected; /* Nothing states it, so it counts only if the times show it. */
};

/* What few formats say of a task. */
struct lp_task_detail {
    uint32_t task;
    uint32_t slots; /* The cores that it took, or 1. */
    uint32_t limit; /* In `limits`, or LP_NO_NAME. */
    uint32_t first_step, step_count;
};

/* A pool whose size the input states. */
struct lp_task_machine {
    uint32_t pool, cores;
};

struct lp_task_file {
    char *name;
    char *format; /* "evergreen" */
};

struct lp_task_set {
    /* Further columns to keep, named by the user before anything is read. Borrowed. */
    const char *column_names[LP_TASK_MAX_COLUMNS];
    size_t column_count;

    struct lp_task *tasks;
    struct lp_task_link *links;
    uint32_t count, link_count;
    uint32_t *cells; /* column_count for each task: in `labels`, or LP_NO_NAME. */
    struct lp_task_ids ids;
    struct lp_interner versions, pools, hosts, labels, step_names, limit_keys;
    struct lp_task_detail *details; /* By task. */
    struct lp_task_step *steps;
    uint32_t detail_count, step_count;
    struct lp_task_member *members;
    int64_t *ready_ns; /* As stated, for the first `ready_count` tasks. */
    uint32_t member_count, ready_count;
    struct lp_task_limit *limits; /* One for each key. */
    struct lp_task_machine *machines;
    size_t machine_count;
    struct lp_interner partial; /* The versions of which the input holds only some pages. */
    bool fixed_edges;           /* They are files that tasks read, and nobody's choice. */
    struct lp_task_makespan *makespans;
    size_t makespan_count;
    bool calendar, relative; /* Which clocks the used tasks have. */

    uint64_t read; /* Records: those used and those left out. */
    struct lp_reasons left_out;
    struct lp_task_file *files;
    size_t file_count;
    char **notes; /* What a reader has to disclose; each becomes a warning. */
    size_t note_count;

    /* Private. */
    struct lp_task_holder *holders; /* For each id, the record that stands for it. */
    uint32_t holder_count;
    struct lp_interner pairs; /* Of an id and a version, for ids that several versions use. */
    uint32_t *pair_holders;
    uint32_t pair_count;
    bool linkable; /* The last record was kept. */
};

void lp_task_set_done(struct lp_task_set *set);

/* Releases the links, the stated ready times and what finds a task by its id, once the graph and
 * the waits have been made from them. */
void lp_task_set_drop_links(struct lp_task_set *set);

/* Every text empty and every time LP_TASK_NO_TIME, on the calendar clock. */
struct lp_task_record lp_task_record_blank(void);
/* Counts the record as read, and as left out where it is one of: no_id, display, duplicate,
 * missing_time, never_started, finish_before_start, carried_over, start_before_scheduled. */
void lp_task_set_add(struct lp_task_set *set, const struct lp_task_record *record);
/* A junction that is no record: it links to each job of a stage or a matrix, and what comes after
 * links to it, which takes n + m links instead of n x m. Choose an id that no task has. */
void lp_task_set_add_join(struct lp_task_set *set, struct lp_slice id, struct lp_slice version);
/* Belongs to the task or join added last. An empty id is ignored. `finish_ns` is that task's
 * finish where this record states it, else LP_TASK_NO_TIME. */
void lp_task_set_link(struct lp_task_set *set, enum lp_task_link_kind kind, struct lp_slice id,
                      int64_t finish_ns);
/* The same for any task and an id's number. A task's links are added one after another. */
void lp_task_set_link_later(struct lp_task_set *set, uint32_t index, enum lp_task_link_kind kind,
                            uint32_t id);
/* These three belong to the task added last. Tasks with the same `key` share a limit. */
void lp_task_set_add_step(struct lp_task_set *set, struct lp_slice name, int64_t run_ns);
void lp_task_set_take_cores(struct lp_task_set *set, int64_t cores);
void lp_task_set_limit(struct lp_task_set *set, const char *key, const char *name, uint32_t size,
                       bool suspected);
void lp_task_set_add_machine(struct lp_task_set *set, struct lp_slice pool, uint32_t cores);
/* The input lacks pages of this version's listing; `evidence` says how that is known. */
void lp_task_set_mark_partial(struct lp_task_set *set, struct lp_slice version,
                              const char *evidence);
/* Counts a record that cannot be made into a task at all. */
void lp_task_set_leave_out(struct lp_task_set *set, const char *reason, const char *file,
                           uint64_t line);
/* For a source that does not say how it counts attempts: if none of the tasks from number `first`
 * on states attempt 0, they were counted from 1, and are now counted from 0. */
void lp_task_set_renumber_attempts(struct lp_task_set *set, uint32_t first);
void lp_task_set_add_makespan(struct lp_task_set *set, struct lp_slice version, int64_t makespan_ns,
                              uint32_t cores);
void lp_task_set_add_file(struct lp_task_set *set, const char *name, const char *format);
/* Whole sentences. The very same note is kept once. */
void lp_task_set_note(struct lp_task_set *set, const char *format, ...) LP_PRINTF(2, 3);

/* The record that stands for an id as seen from a version: the last used attempt, else one that
 * was left out. Another version's is taken only if no other has that id. Or LP_NO_TASK. */
uint32_t lp_task_set_find(const struct lp_task_set *set, uint32_t id, uint32_t version);
struct lp_task_detail lp_task_set_detail(const struct lp_task_set *set, uint32_t task);
/* How much of its run the task spent in steps of that name. */
int64_t lp_task_set_step_ns(const struct lp_task_set *set, uint32_t task, uint32_t name);
bool lp_task_set_is_partial(const struct lp_task_set *set, uint32_t version);
/* Its name, or else its id, which is put in the buffer. A NUL follows. */
struct lp_slice lp_task_set_name(const struct lp_task_set *set, const struct lp_task *task,
                                 struct lp_buffer *buffer);
/* What the legs of a matrix or the shards of a job share of their names, put in the buffer: "test"
 * for "test (arm, 3)", "test: [arm]", "test 2/8" and "test-2". A NUL follows. */
struct lp_slice lp_task_stem(struct lp_slice name, struct lp_buffer *buffer);
/* NULL for LP_NO_NAME. */
const char *lp_task_set_label(const struct lp_task_set *set, uint32_t label);

/* When the input says that the task was ready, or LP_TASK_NO_TIME. */
static inline int64_t lp_task_set_ready_ns(const struct lp_task_set *set, uint32_t task)
{
    return task < set->ready_count ? set->ready_ns[task] : LP_TASK_NO_TIME;
}

static inline double lp_task_seconds(int64_t ns)
{
    return (double)ns / 1e9;
}

static inline bool lp_task_is_timed(const struct lp_task *task)
{
    return (task->flags & (LP_TASK_USED | LP_TASK_UNTIMED)) == LP_TASK_USED;
}

/* A pool or version for which the input has no name is called this. */
static inline const char *lp_task_name_in(const struct lp_interner *names, uint32_t number)
{
    const char *name = lp_interner_text(names, number);
    return *name ? name : "(none)";
}
