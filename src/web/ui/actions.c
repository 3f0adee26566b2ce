#include "web/ui/actions.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/process.h"
#include "base/slice.h"
#include "web/ui/processes.h"
#include "web/ui/values.h"

#define REASON_MAX 1000
#define REPORT_TIMEOUT_NS (120 * LP_S)
#define DEFAULT_HISTORY "longpole-history.db"

struct action {
    struct lp_ui *ui;
    json_t *request;
    json_t *record;
    json_t *processes; /* All that there are, before this one. */
    char **words;      /* The command line, which ends with NULL once it is whole. */
    size_t word_count;
};

static void action_done(struct action *action)
{
    json_decref(action->record);
    json_decref(action->processes);
    lp_free_texts(action->words, action->word_count);
}

static void add_word(struct action *action, const char *word)
{
    *LP_APPEND(action->words, action->word_count) = lp_strdup(word);
}

/* As one word, so that the value cannot be taken for a flag. */
static void add_flag(struct action *action, const char *name, const char *value)
{
    *LP_APPEND(action->words, action->word_count) = lp_format("--%s=%s", name, value);
}

static void add_paths(struct action *action, const struct lp_ui_selection *selection)
{
    for (size_t i = 0; i < selection->count; i++)
        add_word(action, selection->paths[i]);
}

static void record_output(struct action *action, const char *path)
{
    LP_AUTO(lp_freep) char *id = lp_ui_file_id(path);
    lp_json_put(action->record, "output",
                json_pack("{ssso}", "id", id, "path", lp_json_string(path)));
}

/* A new file, STEM-ID.json. Nothing that is there is ever replaced. */
static int add_output(struct action *action, struct lp_slice stem, struct lp_error *err)
{
    LP_AUTO(lp_freep)
    char *path =
        lp_format("%.*s-%s.json", LP_SLICE_ARGUMENTS(stem), lp_json_text_at(action->record, "id"));
    if (faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return lp_error_set(err, -EBUSY, "%s exists already", path);
    add_flag(action, "output", path);
    record_output(action, path);
    return 0;
}

/* The process that is running and has this text at this path, or NULL. */
static const json_t *find_running(const struct action *action, const char *path, const char *text)
{
    for (size_t i = 0; i < json_array_size(action->processes); i++) {
        const json_t *process = json_array_get(action->processes, i);
        if (lp_ui_process_is_running(process) && lp_json_has_text(process, path, text))
            return process;
    }
    return NULL;
}

static int select_files(struct action *action, const char *member, const char *types,
                        struct lp_ui_selection *out, struct lp_error *err)
{
    const json_t *ids = json_object_get(action->request, member);
    bool wants_list = strcmp(member, "results") == 0;
    int rc = json_is_array(ids) != wants_list
                 ? lp_error_invalid(err, "expected %s", wants_list ? "a list of ids" : "one id")
                 : lp_ui_folder_select(&action->ui->folder, ids, types, out, err);
    for (size_t i = 0; rc == 0 && wants_list && i < out->count; i++)
        if (find_running(action, "output.id", json_string_value(json_array_get(ids, i))))
            rc = lp_error_set(err, -EBUSY, "%s is still being written", out->paths[i]);
    return rc < 0 ? lp_error_wrap(err, rc, "%s", member) : 0;
}

/* Runs and fleets. */

static int add_changes(struct action *action, const json_t *plan, struct lp_error *err)
{
    json_t *changes = json_object_get(action->request, "set");
    if (changes && !json_is_object(changes))
        return lp_error_invalid(err, "set: expected a map of keys and texts");
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (changes, key, value) {
        LP_AUTO(lp_freep) char *assignment = NULL;
        int rc = lp_ui_values_assignment(json_object_get(plan, "values"), key,
                                         json_string_value(value), &assignment, err);
        if (rc < 0)
            return rc;
        add_flag(action, "set", assignment);
    }
    lp_json_put(action->record, "set", changes ? json_incref(changes) : json_object());
    return 0;
}

static int add_plan(struct action *action, struct lp_ui_selection *plan, struct lp_error *err)
{
    int rc = select_files(action, "plan", "plan", plan, err);
    if (rc < 0)
        return rc;
    if (lp_json_text_at(plan->first, "error"))
        return lp_error_invalid(err, "%s", lp_json_text_at(plan->first, "error"));
    add_paths(action, plan);
    lp_json_put(action->record, "plan", json_incref(json_object_get(plan->first, "id")));
    lp_json_put(action->record, "subject", lp_json_string(plan->paths[0]));
    return add_changes(action, plan->first, err);
}

/* Each plan of each folder has a fleet of its own. */
static char *fleet_name(const struct action *action, const struct lp_ui_selection *plan)
{
    LP_AUTO(lp_freep) char *path = lp_format("%s/%s", action->ui->path, plan->paths[0]);
    LP_AUTO(lp_freep) char *id = lp_ui_file_id(path);
    return lp_format("ui-%s", id);
}

static int make_run(struct action *action, struct lp_error *err)
{
    LP_AUTO(lp_ui_selection_done) struct lp_ui_selection plan = {0};
    int rc = add_plan(action, &plan, err);
    if (rc < 0)
        return rc;
    const json_t *other = find_running(action, "command", "run");
    if (other)
        return lp_error_set(err, -EBUSY, "%s is running, and two runs would disturb each other",
                            lp_json_text_at(other, "subject"));
    LP_AUTO(lp_freep) char *name = fleet_name(action, &plan);
    const json_t *fleet = find_running(action, "fleet", name);
    if (fleet && !lp_json_has_text(fleet, "fleet_state", "staged"))
        return lp_error_set(err, -EBUSY, "the fleet of %s is being staged or torn down",
                            plan.paths[0]);
    if (fleet)
        add_flag(action, "staged", name);
    lp_json_put(action->record, "staged", json_boolean(fleet));
    add_flag(action, "listen", "127.0.0.1:0");
    const char *path = plan.paths[0];
    return add_output(action, (struct lp_slice){path, (size_t)(strrchr(path, '.') - path)}, err);
}

static int make_stage(struct action *action, struct lp_error *err)
{
    LP_AUTO(lp_ui_selection_done) struct lp_ui_selection plan = {0};
    int rc = add_plan(action, &plan, err);
    if (rc < 0)
        return rc;
    if (!lp_json_text_at(plan.first, "provider"))
        return lp_error_invalid(err, "%s has no fleet to stage", plan.paths[0]);
    LP_AUTO(lp_freep) char *name = fleet_name(action, &plan);
    if (find_running(action, "fleet", name))
        return lp_error_set(err, -EBUSY, "the fleet of %s is staged already", plan.paths[0]);
    lp_json_put(action->record, "fleet", lp_json_string(name));
    add_flag(action, "name", name);
    add_flag(action, "idle", action->ui->idle);
    return 0;
}

/* What is made of results. */

static int add_results(struct action *action, struct lp_error *err)
{
    LP_AUTO(lp_ui_selection_done) struct lp_ui_selection results = {0};
    int rc = select_files(action, "results", "result", &results, err);
    if (rc < 0)
        return rc;
    add_paths(action, &results);
    LP_AUTO(lp_freep)
    char *subject = results.count == 1
                        ? lp_strdup(results.paths[0])
                        : lp_format("%s and %zu more", results.paths[0], results.count - 1);
    lp_json_put(action->record, "subject", lp_json_string(subject));
    return 0;
}

static int make_baseline(struct action *action, struct lp_error *err)
{
    const char *reason = lp_json_text_at(action->request, "reason");
    if (!reason || lp_slice_trim(lp_slice_of(reason)).size == 0 || strlen(reason) > REASON_MAX)
        return lp_error_invalid(
            err, "reason: say in up to %d bytes why these figures are the ones to keep to",
            REASON_MAX);
    add_flag(action, "reason", reason);
    return add_results(action, err) ?: add_output(action, lp_slice_of("baseline"), err);
}

static int make_gate(struct action *action, struct lp_error *err)
{
    LP_AUTO(lp_ui_selection_done) struct lp_ui_selection against = {0};
    int rc = select_files(action, "against", "baseline or history", &against, err);
    if (rc < 0)
        return rc;
    add_flag(action, lp_json_text_at(against.first, "type"), against.paths[0]);
    lp_json_put(action->record, "against", lp_json_string(against.paths[0]));
    return add_results(action, err) ?: add_output(action, lp_slice_of("gate"), err);
}

static int make_history(struct action *action, struct lp_error *err)
{
    LP_AUTO(lp_ui_selection_done) struct lp_ui_selection history = {0};
    int rc = json_object_get(action->request, "history")
                 ? select_files(action, "history", "history", &history, err)
                 : 0;
    if (rc < 0)
        return rc;
    if (history.count == 0 && faccessat(AT_FDCWD, DEFAULT_HISTORY, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return lp_error_set(err, -EBUSY, DEFAULT_HISTORY " exists already; give a history's id");
    const char *path = history.count > 0 ? history.paths[0] : DEFAULT_HISTORY;
    add_word(action, "add");
    add_flag(action, "db", path);
    record_output(action, path);
    return add_results(action, err);
}

static const struct command {
    const char *name;
    const char *members[2]; /* Of its request, besides "command". */
    int (*make)(struct action *action, struct lp_error *err);
} commands[] = {
    {"run", {"plan", "set"}, make_run},
    {"stage", {"plan", "set"}, make_stage},
    {"baseline", {"results", "reason"}, make_baseline},
    {"gate", {"results", "against"}, make_gate},
    {"history", {"results", "history"}, make_history},
};

static int find_command(json_t *request, const struct command **out, struct lp_error *err)
{
    const struct command *command = commands;
    while (!lp_json_has_text(request, "command", command->name))
        if (++command == commands + LP_COUNT(commands))
            return lp_error_invalid(err, "command: expected run, stage, baseline, gate or history");
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (request, key, value)
        if (strcmp(key, "command") != 0 && strcmp(key, command->members[0]) != 0 &&
            strcmp(key, command->members[1]) != 0)
            return lp_error_invalid(err, "%.100s: %s takes only %s and %s", key, command->name,
                                    command->members[0], command->members[1]);
    *out = command;
    return 0;
}

int lp_ui_action_start(struct lp_ui *ui, json_t *request, json_t **out, struct lp_error *err)
{
    const struct command *command = NULL;
    int rc = find_command(request, &command, err);
    if (rc < 0)
        return rc;
    LP_AUTO(lp_closep) int lock = lp_ui_processes_lock(err);
    if (lock < 0)
        return -EIO;
    LP_AUTO(lp_freep) char *id = lp_ui_process_new_id();
    LP_AUTO(action_done)
    struct action action = {ui, request, json_pack("{ssss}", "id", id, "command", command->name),
                            .processes = lp_ui_processes_list()};
    add_word(&action, ui->program);
    add_word(&action, command->name);
    if ((rc = command->make(&action, err)) < 0)
        return rc;
    add_word(&action, NULL);
    if (lp_ui_process_start((const char *const *)action.words, action.record, err) < 0)
        return -EIO;
    *out = lp_ui_process_find(id);
    return *out ? 0 : lp_error_set(err, -EIO, "the record of the new process has gone");
}

int lp_ui_action_report(struct lp_ui *ui, const json_t *ids, bool wants_trend, char **out,
                        struct lp_error *err)
{
    LP_AUTO(lp_ui_selection_done) struct lp_ui_selection files = {0};
    const char *types = json_array_size(ids) == 1 ? "result or history" : "result";
    int rc = lp_ui_folder_select(&ui->folder, ids, types, &files, err);
    if (rc < 0)
        return rc;
    LP_AUTO(action_done) struct action action = {0};
    add_word(&action, ui->program);
    if (lp_json_has_text(files.first, "type", "history")) {
        add_word(&action, "history");
        add_word(&action, "show");
        add_flag(&action, "db", files.paths[0]);
        add_flag(&action, "html", "-");
    } else {
        add_word(&action, "report");
        add_flag(&action, "format", "html");
        if (!wants_trend)
            add_word(&action, "--each");
        add_paths(&action, &files);
    }
    add_word(&action, NULL);
    const struct lp_process_config config = {.argv = (const char *const *)action.words,
                                             .timeout_ns = REPORT_TIMEOUT_NS,
                                             .interruptible = true};
    LP_AUTO(lp_process_outcome_done) struct lp_process_outcome outcome = {0};
    if (lp_process_run(&config, &outcome, err) < 0)
        return -EIO;
    /* A history with a regression is drawn, and still has a status. */
    if (outcome.signal == 0 && outcome.out_size < LP_PROCESS_OUTPUT_MAX &&
        lp_slice_starts(lp_slice_of(outcome.out), "<!DOCTYPE")) {
        *out = LP_TAKE(outcome.out);
        return 0;
    }
    LP_AUTO(lp_freep) char *failure = lp_process_failure(&outcome);
    return lp_error_invalid(err, "the report was not drawn: %s",
                            *outcome.err ? outcome.err : failure ?: "it is too large");
}
