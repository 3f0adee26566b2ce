#include "history/store.h"

#include <inttypes.h>
#include <math.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/random.h"
#include "report/words.h"

#define APPLICATION_ID 1819306105 /* "lphy" */
#define WAIT_MS (10 * 60 * 1000)
/* Up to this size the whole file is checked on opening. In a larger one, where that would make each
 * run cost more to add than the last, damage shows where it is read. */
#define CHECKED_BYTES_MAX (1 << 20)

#define TEXT_OF(macro) QUOTED(macro)
#define QUOTED(text) #text

/* Points are ordered by run, so that a new run only appends. */
static const char schema[] =
    "CREATE TABLE runs (id INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT NOT NULL,"
    " time_ns INTEGER NOT NULL, number REAL, commit_id TEXT, branch TEXT, machine TEXT,"
    " labels TEXT, suite TEXT, file TEXT, checksum INTEGER NOT NULL,"
    " committed_ns INTEGER NOT NULL DEFAULT 0);"
    "CREATE INDEX runs_by_digest ON runs (digest);"
    "CREATE TABLE metrics (id INTEGER PRIMARY KEY, job TEXT NOT NULL, name TEXT NOT NULL,"
    " variant TEXT NOT NULL, UNIQUE (job, name, variant));"
    "CREATE TABLE points (run INTEGER NOT NULL REFERENCES runs, metric INTEGER NOT NULL"
    " REFERENCES metrics, value REAL NOT NULL, PRIMARY KEY (run, metric)) WITHOUT ROWID;"
    "CREATE TABLE acceptances (id INTEGER PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs,"
    " metric INTEGER NOT NULL REFERENCES metrics, level REAL NOT NULL,"
    " level_runs INTEGER NOT NULL, reason TEXT NOT NULL,"
    " time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP);"
    "PRAGMA application_id = " TEXT_OF(APPLICATION_ID) ";"
                                                       "PRAGMA user_version = " TEXT_OF(
                                                           LP_STORE_VERSION) ";";

struct lp_store {
    sqlite3 *db;
    const char *path;
    /* The first error sticks, and from then on no statement gives a row or changes anything. */
    int rc;
    struct lp_error error;
};

void lp_store_closep(struct lp_store **store)
{
    if (*store)
        sqlite3_close((*store)->db);
    free(*store);
}

static void finalizep(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}

static void report_damage(struct lp_store *store, const char *detail)
{
    if (store->rc == 0)
        store->rc = lp_error_invalid(&store->error,
                                     "%s: the history is damaged (%s); restore it from a copy",
                                     store->path, detail);
}

static void check(struct lp_store *store, int code)
{
    if (store->rc < 0 || code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return;
    if (code == SQLITE_NOTADB)
        store->rc = lp_error_invalid(
            &store->error, "%s: not a longpole history, or its start is damaged", store->path);
    else if (code == SQLITE_CORRUPT || code == SQLITE_ERROR || code == SQLITE_CONSTRAINT)
        report_damage(store, sqlite3_errmsg(store->db));
    else if (code == SQLITE_CANTOPEN)
        store->rc =
            lp_error_errno(&store->error, sqlite3_system_errno(store->db), "open %s", store->path);
    else
        store->rc =
            lp_error_set(&store->error, -EIO, "%s: %s", store->path, sqlite3_errmsg(store->db));
}

static int outcome(const struct lp_store *store, struct lp_error *err)
{
    if (store->rc < 0)
        *err = store->error;
    return store->rc;
}

static void execute(struct lp_store *store, const char *sql)
{
    if (store->rc == 0)
        check(store, sqlite3_exec(store->db, sql, NULL, NULL, NULL));
}

static sqlite3_stmt *prepare(struct lp_store *store, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    if (store->rc == 0)
        check(store, sqlite3_prepare_v2(store->db, sql, -1, &statement, NULL));
    return statement;
}

/* Whether there is another row. After the last, the statement is ready for new values. */
static bool step(struct lp_store *store, sqlite3_stmt *statement)
{
    if (store->rc < 0)
        return false;
    const int code = sqlite3_step(statement);
    check(store, code);
    if (code != SQLITE_ROW)
        sqlite3_reset(statement);
    return code == SQLITE_ROW;
}

/* The first column of the only row; 0 if there is none. */
static int64_t step_to_integer(struct lp_store *store, sqlite3_stmt *statement)
{
    int64_t value = 0;
    while (step(store, statement))
        value = sqlite3_column_int64(statement, 0);
    return value;
}

static int64_t query_integer(struct lp_store *store, const char *sql)
{
    LP_AUTO(finalizep) sqlite3_stmt *statement = prepare(store, sql);
    return step_to_integer(store, statement);
}

static void bind_texts(sqlite3_stmt *statement, const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sqlite3_bind_text(statement, (int)i + 1, texts[i], -1, SQLITE_STATIC);
}

static const char *text_or(sqlite3_stmt *statement, int column, const char *otherwise)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return text ? text : otherwise;
}

/* Inside a transaction. False for a file that has nothing in it yet. */
static bool has_schema(struct lp_store *store)
{
    const int64_t application = query_integer(store, "PRAGMA application_id");
    const int64_t version = query_integer(store, "PRAGMA user_version");
    if (store->rc < 0 ||
        (application == 0 && query_integer(store, "SELECT count(*) FROM sqlite_master") == 0))
        return false;
    if (store->rc == 0 && application != APPLICATION_ID)
        store->rc = lp_error_invalid(&store->error,
                                     "%s: an SQLite file, but not a longpole history", store->path);
    else if (store->rc == 0 && version > LP_STORE_VERSION)
        store->rc =
            lp_error_invalid(&store->error,
                             "%s: version %" PRId64
                             " is newer than this longpole, which reads histories up to version %d",
                             store->path, version, LP_STORE_VERSION);
    return store->rc == 0;
}

int lp_store_open(const char *path, bool create, struct lp_store **out, struct lp_error *err)
{
    struct stat status = {0};
    if (stat(path, &status) < 0 && !(create && errno == ENOENT))
        return lp_error_errno(err, errno, "open %s", path);
    if (status.st_mode && !S_ISREG(status.st_mode))
        return lp_error_invalid(err, "%s: a history must be a regular file", path);
    LP_AUTO(lp_store_closep) struct lp_store *store = lp_alloc(sizeof *store);
    store->path = path;
    /* So that ":memory:", "file:x" and "" are paths like any other. Even a reader opens it for
     * writing where it may, to undo what a writer that was killed left half done. */
    LP_AUTO(lp_freep) char *name = lp_format("%s%s", path[0] == '/' ? "" : "./", path);
    const int code = sqlite3_open_v2(
        name, &store->db,
        SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (create ? SQLITE_OPEN_CREATE : 0), NULL);
    check(store, code);
    sqlite3_busy_timeout(store->db, WAIT_MS);
    execute(store, "PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON; BEGIN");
    if (has_schema(store) && status.st_size <= CHECKED_BYTES_MAX &&
        query_integer(store,
                      "SELECT count(*) FROM pragma_quick_check(1) WHERE quick_check != 'ok'"))
        report_damage(store, "it fails SQLite's own check");
    execute(store, "COMMIT");
    int rc = outcome(store, err);
    if (rc == 0)
        *out = LP_TAKE(store);
    return rc;
}

int lp_store_begin(struct lp_store *store, struct lp_error *err)
{
    execute(store, "BEGIN IMMEDIATE");
    if (!has_schema(store))
        execute(store, schema);
    return outcome(store, err);
}

int lp_store_commit(struct lp_store *store, struct lp_error *err)
{
    execute(store, "COMMIT");
    return outcome(store, err);
}

/* A run's checksum is the sum of these. SQLite itself would not notice a figure that changed. */
static uint64_t checksum_of(int64_t metric, double value)
{
    uint64_t bits = 0;
    value += 0.0; /* SQLite keeps no sign on a zero. */
    memcpy(&bits, &value, sizeof bits);
    return lp_random_derive(bits, (uint64_t)metric);
}

/* Reading. Runs and metrics are read by rising id, so an id is found by bisection. */

static int compare_id(const void *id, const void *item)
{
    const int64_t a = *(const int64_t *)id;
    const int64_t b = *(const int64_t *)item;
    return (a > b) - (a < b);
}

static const struct lp_run_record *run_with(const struct lp_runs *runs, int64_t id)
{
    return runs->runs ? bsearch(&id, runs->runs, runs->run_count, sizeof *runs->runs, compare_id)
                      : NULL;
}

static struct lp_run_metric *metric_with(const struct lp_runs *runs, int64_t id)
{
    if (id > 0 && (size_t)id <= runs->metric_count && runs->metrics[id - 1].id == id)
        return &runs->metrics[id - 1];
    return runs->metrics
               ? bsearch(&id, runs->metrics, runs->metric_count, sizeof *runs->metrics, compare_id)
               : NULL;
}

/* Gives the checksums. */
static uint64_t *read_runs(struct lp_store *store, struct lp_runs *runs)
{
    uint64_t *checksums = NULL;
    size_t count = 0;
    LP_AUTO(finalizep)
    sqlite3_stmt *rows = prepare(store, "SELECT id, time_ns, number, commit_id, branch, machine,"
                                        " labels, suite, file, checksum, committed_ns"
                                        " FROM runs ORDER BY id");
    while (step(store, rows)) {
        *LP_APPEND(runs->runs, runs->run_count) = (struct lp_run_record){
            .id = sqlite3_column_int64(rows, 0),
            .time_ns = sqlite3_column_int64(rows, 1),
            .committed_ns = sqlite3_column_int64(rows, 10),
            .number =
                sqlite3_column_type(rows, 2) == SQLITE_NULL ? NAN : sqlite3_column_double(rows, 2),
            .commit = lp_strdup(text_or(rows, 3, NULL)),
            .branch = lp_strdup(text_or(rows, 4, NULL)),
            .machine = lp_strdup(text_or(rows, 5, NULL)),
            .labels = lp_strdup(text_or(rows, 6, NULL)),
            .suite = lp_strdup(text_or(rows, 7, NULL)),
            .file = lp_strdup(text_or(rows, 8, NULL)),
        };
        *LP_APPEND(checksums, count) = (uint64_t)sqlite3_column_int64(rows, 9);
    }
    return checksums;
}

static void read_metrics(struct lp_store *store, struct lp_runs *runs)
{
    LP_AUTO(finalizep)
    sqlite3_stmt *rows = prepare(store, "SELECT id, job, name, variant FROM metrics ORDER BY id");
    while (step(store, rows)) {
        const uint32_t index =
            lp_runs_metric(runs, text_or(rows, 1, ""), text_or(rows, 2, ""), text_or(rows, 3, ""));
        runs->metrics[index].id = sqlite3_column_int64(rows, 0);
    }
}

/* Takes each point off its run's checksum. The points of a run that was deleted are passed over. */
static void read_points(struct lp_store *store, struct lp_runs *runs, uint64_t *checksums)
{
    LP_AUTO(finalizep) sqlite3_stmt *rows = prepare(store, "SELECT run, metric, value FROM points");
    const struct lp_run_record *run = NULL;
    while (step(store, rows)) {
        const int64_t id = sqlite3_column_int64(rows, 0);
        run = run && run->id == id ? run : run_with(runs, id);
        struct lp_run_metric *metric = metric_with(runs, sqlite3_column_int64(rows, 1));
        const double value = sqlite3_column_double(rows, 2);
        if (!run || !metric || !checksums || !(fabs(value) <= LP_BENCHMARK_VALUE_MAX))
            continue;
        lp_run_metric_add(metric, (struct lp_run_point){value, (uint32_t)(run - runs->runs)});
        lp_runs_prefetch_after(runs, (size_t)(metric - runs->metrics));
        checksums[run - runs->runs] -= checksum_of(metric->id, value);
    }
}

static void read_acceptances(struct lp_store *store, const struct lp_runs *runs)
{
    LP_AUTO(finalizep)
    sqlite3_stmt *rows = prepare(
        store, "SELECT run, metric, level, level_runs, reason FROM acceptances ORDER BY id");
    while (step(store, rows)) {
        const struct lp_run_record *run = run_with(runs, sqlite3_column_int64(rows, 0));
        struct lp_run_metric *metric = metric_with(runs, sqlite3_column_int64(rows, 1));
        if (run && metric)
            *LP_APPEND(metric->acceptances, metric->acceptance_count) = (struct lp_acceptance){
                (uint32_t)(run - runs->runs), sqlite3_column_double(rows, 2),
                (uint32_t)sqlite3_column_int(rows, 3), lp_strdup(text_or(rows, 4, ""))};
    }
}

int lp_store_read(struct lp_store *store, struct lp_runs *runs, struct lp_error *err)
{
    execute(store, "SAVEPOINT reading");
    if (has_schema(store)) {
        LP_AUTO(lp_freep) uint64_t *checksums = read_runs(store, runs);
        read_metrics(store, runs);
        read_points(store, runs, checksums);
        read_acceptances(store, runs);
        for (size_t i = 0; checksums && i < runs->run_count; i++)
            if (checksums[i] != 0)
                report_damage(
                    store,
                    lp_words_label("run %" PRId64 " fails its checksum", runs->runs[i].id).text);
    }
    execute(store, "RELEASE reading");
    lp_runs_sort(runs);
    return outcome(store, err);
}

/* Writing. */

/* The points of all metrics, by run. */
struct figure {
    int64_t metric;
    double value;
};

struct figures {
    struct figure *items;
    size_t *starts; /* Of each run's, and then their end. */
};

static void figures_done(struct figures *figures)
{
    free(figures->items);
    free(figures->starts);
}

/* Adds the metrics that the store lacks. */
static struct figures gather_figures(struct lp_store *store, const struct lp_runs *runs)
{
    /* The starts are kept one place further on until the figures have been filed. */
    struct figures figures = {.starts = lp_alloc_array(runs->run_count + 2, sizeof(size_t))};
    for (size_t i = 0; i < runs->metric_count; i++)
        for (size_t j = 0; j < runs->metrics[i].count; j++)
            figures.starts[runs->metrics[i].points[j].run + 2]++;
    for (size_t i = 2; i < runs->run_count + 2; i++)
        figures.starts[i] += figures.starts[i - 1];
    figures.items = lp_alloc_array(figures.starts[runs->run_count + 1], sizeof *figures.items);

    LP_AUTO(finalizep)
    sqlite3_stmt *find =
        prepare(store, "SELECT id FROM metrics WHERE job = ? AND name = ? AND variant = ?");
    LP_AUTO(finalizep)
    sqlite3_stmt *insert =
        prepare(store, "INSERT INTO metrics (job, name, variant) VALUES (?, ?, ?)");
    for (size_t i = 0; store->rc == 0 && i < runs->metric_count; i++) {
        const struct lp_run_metric *metric = &runs->metrics[i];
        const char *const key[] = {metric->job, metric->name, metric->variant};
        bind_texts(find, key, LP_COUNT(key));
        int64_t id = step_to_integer(store, find);
        if (id == 0 && metric->count > 0) {
            bind_texts(insert, key, LP_COUNT(key));
            step(store, insert);
            id = sqlite3_last_insert_rowid(store->db);
        }
        for (size_t j = 0; j < metric->count; j++)
            figures.items[figures.starts[metric->points[j].run + 1]++] =
                (struct figure){id, metric->points[j].value};
    }
    return figures;
}

static bool is_stored(struct lp_store *store, sqlite3_stmt *find, const struct lp_run_identity *run)
{
    const char *const texts[] = {run->digest, run->commit, run->labels, run->machine};
    bind_texts(find, texts, LP_COUNT(texts));
    if (run->time_ns == LP_NO_TIME)
        sqlite3_bind_null(find, 5);
    else
        sqlite3_bind_int64(find, 5, run->time_ns);
    return step_to_integer(store, find) > 0;
}

static int64_t insert_run(struct lp_store *store, sqlite3_stmt *insert,
                          const struct lp_run_record *run, const char *digest, uint64_t checksum)
{
    const char *const texts[] = {digest,      run->commit, run->branch, run->machine,
                                 run->labels, run->suite,  run->file};
    bind_texts(insert, texts, LP_COUNT(texts));
    sqlite3_bind_int64(insert, 8, run->time_ns);
    sqlite3_bind_int64(insert, 11, run->committed_ns);
    sqlite3_bind_double(insert, 9, run->number);
    sqlite3_bind_int64(insert, 10, (int64_t)checksum);
    step(store, insert);
    return sqlite3_last_insert_rowid(store->db);
}

int lp_store_add(struct lp_store *store, const struct lp_runs *runs,
                 const struct lp_run_identity *identities, size_t *out_added, struct lp_error *err)
{
    LP_AUTO(figures_done) struct figures figures = gather_figures(store, runs);
    LP_AUTO(finalizep)
    sqlite3_stmt *find =
        prepare(store, "SELECT count(*) FROM runs WHERE digest = ?1"
                       " AND (?2 IS NULL OR commit_id = ?2) AND (?3 IS NULL OR labels = ?3)"
                       " AND (?4 IS NULL OR machine = ?4) AND (?5 IS NULL OR time_ns = ?5)");
    LP_AUTO(finalizep)
    sqlite3_stmt *add_run =
        prepare(store, "INSERT INTO runs (digest, commit_id, branch, machine, labels, suite, file,"
                       " time_ns, number, checksum, committed_ns)"
                       " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
    LP_AUTO(finalizep)
    sqlite3_stmt *add_point = prepare(store, "INSERT INTO points VALUES (?, ?, ?)");
    for (size_t i = 0; store->rc == 0 && i < runs->run_count; i++) {
        if (is_stored(store, find, &identities[i]))
            continue;
        uint64_t checksum = 0;
        for (size_t j = figures.starts[i]; j < figures.starts[i + 1]; j++)
            checksum += checksum_of(figures.items[j].metric, figures.items[j].value);
        sqlite3_bind_int64(
            add_point, 1,
            insert_run(store, add_run, &runs->runs[i], identities[i].digest, checksum));
        for (size_t j = figures.starts[i]; j < figures.starts[i + 1]; j++) {
            sqlite3_bind_int64(add_point, 2, figures.items[j].metric);
            sqlite3_bind_double(add_point, 3, figures.items[j].value);
            step(store, add_point);
        }
        ++*out_added;
    }
    return outcome(store, err);
}

int lp_store_accept(struct lp_store *store, const struct lp_runs *runs,
                    const struct lp_run_metric *metric, const struct lp_acceptance *acceptance,
                    struct lp_error *err)
{
    LP_AUTO(finalizep)
    sqlite3_stmt *insert = prepare(
        store,
        "INSERT INTO acceptances (reason, run, metric, level, level_runs) VALUES (?, ?, ?, ?, ?)");
    sqlite3_bind_text(insert, 1, acceptance->reason, -1, SQLITE_STATIC);
    sqlite3_bind_int64(insert, 2, runs->runs[acceptance->run].id);
    sqlite3_bind_int64(insert, 3, metric->id);
    sqlite3_bind_double(insert, 4, acceptance->level);
    sqlite3_bind_int64(insert, 5, acceptance->level_runs);
    step(store, insert);
    return outcome(store, err);
}
