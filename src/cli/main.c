/* longpole: its commands, and the topics of its help. */
#include <string.h>

#include "cli/commands.h"
#include "cli/help/completion.h"
#include "cli/help/key_reference.h"
#include "cli/help/man.h"
#include "cli/help/plan_schema.h"
#include "compat/fio/command.h"
#include "run/stage_command.h"
#include "text/decompress.h"
#include "text/stream.h"
#include "web/ui/command.h"

/* clang-format off */
const struct lp_command_row lp_commands[] = {
    {"Measure", &lp_command_run},
    {NULL,      &lp_command_disk},
    {NULL,      &lp_command_http},
    {NULL,      &lp_command_grow},
    {NULL,      &lp_command_compare},
    {"Explain", &lp_command_scale},
    {NULL,      &lp_command_trace},
    {NULL,      &lp_command_tasks},
    {NULL,      &lp_command_merge},
    {NULL,      &lp_command_report},
    {NULL,      &lp_command_ui},
    {"Decide",  &lp_command_gate},
    {NULL,      &lp_command_baseline},
    {NULL,      &lp_command_history},
    {"Fleet",   &lp_command_agent},
    {NULL,      &lp_command_stage},
    {NULL,      &lp_command_serve},
    {NULL,      &lp_command_cleanup},
    {"Drop-in", &lp_command_fio},
    {NULL,      &lp_command_io_tester},
    {NULL,      &lp_command_kloudbuster},
    {0},
};
/* clang-format on */

static const struct lp_help_topic topics[] = {
    {"plan", .print = lp_key_reference_write}, {"plan-schema", .print = lp_plan_schema_write},
    {"bash", .print = lp_completion_bash},     {"zsh", .print = lp_completion_zsh},
    {"man", .save = lp_man_write_all},
};

static int apply_flags(const struct lp_arguments *arguments, struct lp_error *err)
{
    int rc = lp_stream_set_encoding(lp_arguments_value(arguments, "encoding"), err);
    return rc < 0 ? lp_error_wrap(err, rc, "--encoding") : 0;
}

int main(int argc, char **argv)
{
    static const struct lp_program program = {
        .topics = topics,
        .topic_count = LP_COUNT(topics),
        .help_footer =
            "longpole help plan lists the keys of a plan, and plan-schema their JSON Schema;\n"
            "longpole help bash, zsh or man FOLDER writes completions or manual pages;\n"
            "longpole --version prints the version.\n",
        .unknown_hint = "longpole help lists them",
        .apply_flags = apply_flags,
    };
    lp_decompress_enable_libarchive();
    LP_AUTO(lp_fio_words_done) struct lp_fio_words words = lp_fio_command_respell(argc, argv);
    if (!words.items)
        return lp_program_main(&program, argc, argv);
    /* The program may point an argument elsewhere, so it gets a list of its own. */
    LP_AUTO(lp_freep) char **list = lp_alloc_array(words.count + 1, sizeof *list);
    memcpy(list, words.items, words.count * sizeof *list);
    return lp_program_main(&program, (int)words.count, list);
}
