#include "web/ui/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "command/file_kind.h"
#include "plan/file.h"
#include "report/report.h"
#include "result/origin.h"
#include "result/result_json.h"
#include "web/ui/values.h"

#define HEAD_BYTES 4096
#define PLAN_BYTES_MAX (1 << 20)
#define SUMMARIZED_BYTES_MAX (32 << 20)
#define SUMMARIZING_NS (250 * LP_MS)
#define SELECTED_MAX 1000
/* SQLite's header, and at its offset the history's application_id. */
#define SQLITE_MAGIC "SQLite format 3"
#define HISTORY_ID_AT 68
#define HISTORY_ID "lphy"

char *lp_ui_file_id(const char *path)
{
    return lp_format("%016" PRIx64, (uint64_t)XXH3_64bits(path, strlen(path)));
}

static void file_done(struct lp_ui_file *file)
{
    free(file->path);
    free(file->stamp);
    json_decref(file->description);
}

void lp_ui_folder_done(struct lp_ui_folder *folder)
{
    for (size_t i = 0; i < folder->count; i++)
        file_done(&folder->files[i]);
    free(LP_TAKE(folder->files));
    folder->count = 0;
}

/* What a file is. */

static json_t *new_description(const char *type)
{
    return json_pack("{ss}", "type", type);
}

static bool has_plan_ending(const char *path)
{
    static const char *const endings[] = {".yaml", ".yml", ".json", ".fio", ".job"};
    for (size_t i = 0; i < LP_COUNT(endings); i++)
        if (strcmp(strrchr(path, '.') ?: "", endings[i]) == 0)
            return true;
    return false;
}

/* A plan with a mistake is listed with it, where other YAML is passed over. */
static json_t *describe_plan(const char *path, const char *head)
{
    struct lp_error err;
    LP_AUTO(lp_plan_file_done) struct lp_plan_file file = {0};
    if (lp_plan_file_read(path, &file, &err) < 0) {
        bool is_meant = strcmp(strrchr(path, '.'), ".fio") == 0 || strstr(head, "\njobs:") ||
                        strncmp(head, "jobs:", strlen("jobs:")) == 0;
        json_t *broken = is_meant ? new_description("plan") : NULL;
        if (broken)
            lp_json_put(broken, "error", lp_json_string(err.text));
        return broken;
    }
    const struct lp_node *jobs = lp_node_get(file.document, "jobs");
    if (!jobs || jobs->kind != LP_NODE_LIST || jobs->count == 0 ||
        !lp_node_get(jobs->items[0], "type"))
        return NULL;
    json_t *plan = new_description("plan");
    json_t *names = json_array();
    for (size_t i = 0; i < jobs->count; i++)
        json_array_append_new(
            names, json_pack("{soso}", "name", lp_json_string(lp_node_text(jobs->items[i], "name")),
                             "type", lp_json_string(lp_node_text(jobs->items[i], "type"))));
    const struct lp_node *fleet = lp_node_get(file.document, "fleet");
    lp_json_put(plan, "title", lp_json_string(lp_node_text(file.document, "name")));
    lp_json_put(plan, "jobs", names);
    lp_json_put(plan, "provider",
                lp_json_string(fleet ? lp_node_text(fleet, "provider") ?: "local" : NULL));
    lp_json_put(plan, "values", lp_ui_values_list(file.document));
    return plan;
}

static json_t *describe_baseline(const char *path)
{
    json_t *baseline = new_description("baseline");
    json_auto_t *content = json_load_file(path, 0, NULL);
    lp_json_put(baseline, "title", lp_json_string(lp_json_text_at(content, "reason")));
    return baseline;
}

static json_t *describe(const char *path, const struct stat *status)
{
    char head[HEAD_BYTES + 1] = "";
    LP_AUTO(lp_closep) int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, head, HEAD_BYTES);
    if (size <= 0)
        return NULL;
    if (strcmp(head, SQLITE_MAGIC) == 0)
        return memcmp(head + HISTORY_ID_AT, HISTORY_ID, strlen(HISTORY_ID)) == 0
                   ? new_description("history")
                   : NULL;
    LP_AUTO(lp_freep) char *kind = lp_file_kind_of(head, (size_t)size);
    if (strncmp(kind, LP_FILE_RESULT, strlen(LP_FILE_RESULT)) == 0)
        return new_description("result");
    if (strcmp(kind, "a baseline") == 0 && status->st_size <= SUMMARIZED_BYTES_MAX)
        return describe_baseline(path);
    return has_plan_ending(path) && status->st_size <= PLAN_BYTES_MAX ? describe_plan(path, head)
                                                                      : NULL;
}

/* The list has one colour for a finding whose report has two. */
static enum lp_tone tone_of(const struct lp_finding *finding)
{
    if (!finding)
        return LP_TONE_PLAIN;
    return finding->bad_from ? LP_TONE_BAD : finding->tone;
}

/* From the view that its report draws, so that the two cannot disagree. */
static void summarize(struct lp_ui_file *file)
{
    static const char *const tones[] = {[LP_TONE_PLAIN] = "plain",
                                        [LP_TONE_GOOD] = "good",
                                        [LP_TONE_DOUBT] = "doubt",
                                        [LP_TONE_BAD] = "bad"};
    struct lp_error err;
    json_t *description = file->description;
    file->lacks_summary = false;
    LP_AUTO(lp_result_done) struct lp_result result = {0};
    if (lp_result_json_read(file->path, &result, &err) < 0) {
        lp_json_put(description, "error", lp_json_string(err.text));
        return;
    }
    LP_AUTO(lp_view_done) struct lp_view view = {.omits = {.charts = true, .records = true}};
    lp_result_view(&result, &view);
    const struct lp_finding *worst = view.findings;
    for (size_t i = 0; i < view.finding_count; i++)
        if (tone_of(&view.findings[i]) > LP_MAX(tone_of(worst), LP_TONE_GOOD))
            worst = &view.findings[i];
    lp_json_put(description, "kind", lp_json_string(result.kind->name));
    lp_json_put(description, "status", lp_json_string(lp_status_names[result.status]));
    lp_json_put(description, "title", lp_json_string(view.title));
    lp_json_put(description, "finding", lp_json_string(worst ? worst->text : NULL));
    lp_json_put(description, "tone", lp_json_string(tones[tone_of(worst)]));
}

/* Scanning. */

struct scan {
    struct lp_ui_folder *before, now;
    size_t entries;
};

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct lp_ui_file *)a)->path, ((const struct lp_ui_file *)b)->path);
}

/* Takes the path. A file that has not changed is not read again. */
static void add_file(struct scan *scan, char *path, const struct stat *status)
{
    struct lp_ui_file *file = LP_APPEND(scan->now.files, scan->now.count);
    file->path = path;
    file->modified = status->st_mtime;
    file->stamp = lp_format("%ju %jd %jd.%ld", (uintmax_t)status->st_ino, (intmax_t)status->st_size,
                            (intmax_t)status->st_ctime, status->st_ctim.tv_nsec);
    const struct lp_ui_file *known =
        scan->before->count > 0
            ? bsearch(file, scan->before->files, scan->before->count, sizeof *file, compare_paths)
            : NULL;
    if (known && strcmp(known->stamp, file->stamp) == 0) {
        file->description = json_incref(known->description);
        file->lacks_summary = known->lacks_summary;
        return;
    }
    if (!(file->description = describe(path, status)))
        return;
    LP_AUTO(lp_freep) char *id = lp_ui_file_id(path);
    LP_AUTO(lp_freep) char *modified = lp_origin_time_text(status->st_mtime);
    lp_json_put(file->description, "id", lp_json_string(id));
    lp_json_put(file->description, "path", lp_json_string(path));
    lp_json_put(file->description, "modified", lp_json_string(modified));
    file->lacks_summary = lp_json_has_text(file->description, "type", "result") &&
                          status->st_size <= SUMMARIZED_BYTES_MAX;
}

/* A folder's own files come first, so that a huge one below it cannot crowd them out. */
static void scan_folder(struct scan *scan, const char *prefix, char ***below, size_t *below_count)
{
    DIR *folder = opendir(*prefix ? prefix : ".");
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        struct stat status;
        if (entry->d_name[0] == '.' ||
            (scan->now.is_cut = ++scan->entries > LP_UI_FOLDER_ENTRIES_MAX) ||
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        const char *start = !*prefix && entry->d_name[0] == '-' ? "./" : prefix;
        if (S_ISREG(status.st_mode))
            add_file(scan, lp_format("%s%s", start, entry->d_name), &status);
        else if (S_ISDIR(status.st_mode))
            *LP_APPEND(*below, *below_count) = lp_format("%s%s/", start, entry->d_name);
    }
    if (folder)
        closedir(folder);
}

static void rescan(struct lp_ui_folder *folder)
{
    struct scan scan = {.before = folder};
    char **prefixes = NULL;
    size_t count = 0;
    *LP_APPEND(prefixes, count) = lp_strdup("");
    for (size_t depth = 0, next = 0; depth < LP_UI_FOLDER_DEPTH; depth++)
        for (size_t end = count; next < end && !scan.now.is_cut; next++)
            scan_folder(&scan, prefixes[next], &prefixes, &count);
    lp_free_texts(prefixes, count);
    if (scan.now.count > 0)
        qsort(scan.now.files, scan.now.count, sizeof *scan.now.files, compare_paths);
    lp_ui_folder_done(folder);
    folder->files = scan.now.files;
    folder->count = scan.now.count;
    folder->is_cut = scan.now.is_cut;
}

static int compare_newest_first(const void *a, const void *b)
{
    const struct lp_ui_file *first = *(struct lp_ui_file *const *)a;
    const struct lp_ui_file *second = *(struct lp_ui_file *const *)b;
    if (first->modified != second->modified)
        return first->modified > second->modified ? -1 : 1;
    return strverscmp(second->path, first->path);
}

void lp_ui_folder_list(struct lp_ui_folder *folder, const json_t *hidden, json_t *listing)
{
    pthread_mutex_lock(&folder->lock);
    rescan(folder);
    LP_AUTO(lp_freep) struct lp_ui_file **shown = lp_alloc_array(folder->count, sizeof(void *));
    size_t count = 0;
    for (struct lp_ui_file *file = folder->files; file && file < folder->files + folder->count;
         file++)
        if (file->description && !json_object_get(hidden, lp_json_text_at(file->description, "id")))
            shown[count++] = file;
    qsort(shown, count, sizeof(void *), compare_newest_first);

    json_t *files = json_array();
    size_t unread = 0;
    uint64_t deadline_ns = json_object_size(hidden) > 0 ? 0 : lp_now_ns() + SUMMARIZING_NS;
    for (size_t i = 0; i < count; i++) {
        if (shown[i]->lacks_summary && lp_now_ns() < deadline_ns)
            summarize(shown[i]);
        unread += shown[i]->lacks_summary;
        json_array_append_new(files, json_deep_copy(shown[i]->description));
    }
    lp_json_put(listing, "files", files);
    lp_json_put(listing, "unread", lp_json_integer(unread));
    lp_json_put(listing, "truncated", json_boolean(folder->is_cut));
    pthread_mutex_unlock(&folder->lock);
}

/* Selecting. */

void lp_ui_selection_done(struct lp_ui_selection *selection)
{
    lp_free_texts(selection->paths, selection->count);
    json_decref(selection->first);
    *selection = (struct lp_ui_selection){0};
}

static int select_one(const struct lp_ui_folder *folder, const json_t *indexes, const json_t *id,
                      const char *types, struct lp_ui_selection *out, struct lp_error *err)
{
    if (!json_is_string(id))
        return lp_error_invalid(err, "expected the id of a file");
    const json_t *index = json_object_get(indexes, json_string_value(id));
    if (!index)
        return lp_error_set(err, -ENOENT, "no file in the folder has this id");
    const struct lp_ui_file *file = &folder->files[json_integer_value(index)];
    const char *type = lp_json_text_at(file->description, "type");
    if (!strstr(types, type))
        return lp_error_invalid(err, "%s is a %s, and not a %s", file->path, type, types);
    for (size_t i = 0; i < out->count; i++)
        if (strcmp(out->paths[i], file->path) == 0) /* It would count as a repeat. */
            return lp_error_invalid(err, "%s is named twice", file->path);
    *LP_APPEND(out->paths, out->count) = lp_strdup(file->path);
    if (!out->first)
        out->first = json_deep_copy(file->description);
    return 0;
}

int lp_ui_folder_select(struct lp_ui_folder *folder, const json_t *ids, const char *types,
                        struct lp_ui_selection *out, struct lp_error *err)
{
    size_t count = json_is_array(ids) ? json_array_size(ids) : 1;
    if (count == 0 || count > SELECTED_MAX)
        return lp_error_invalid(err, "expected from 1 to %d ids", SELECTED_MAX);
    pthread_mutex_lock(&folder->lock);
    rescan(folder);
    json_auto_t *indexes = json_object();
    for (size_t i = 0; i < folder->count; i++)
        if (folder->files[i].description)
            lp_json_put(indexes, lp_json_text_at(folder->files[i].description, "id"),
                        lp_json_integer(i));
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < count; i++)
        rc = select_one(folder, indexes, json_is_array(ids) ? json_array_get(ids, i) : ids, types,
                        out, err);
    pthread_mutex_unlock(&folder->lock);
    return rc;
}
