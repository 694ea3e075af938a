// Copies the frame of clnet-run's man page from standard input to standard output, and fills in the
// commands and options from the tables that --help prints.
#include "../clnet-run/options.h"

#include <stdio.h>
#include <string.h>

static const unsigned every_command = (1U << COMMAND_COUNT) - 1;

// `format` has one %s, for the text as roff needs it.
static void print(const char *format, const char *text) {
    const char *place = strstr(format, "%s");
    printf("%.*s", (int)(place - format), format);
    for (; *text; text++)
        if (*text == '-')
            printf("\\-");
        else if (*text == '\\')
            printf("\\e");
        else
            putchar(*text);
    printf("%s", place + 2);
}

static void print_usage(command_id command) {
    const command_row *row = &command_table[command];
    print(*row->name ? "\\fBclnet\\-run %s\\fR" : "\\fBclnet\\-run%s\\fR", row->name);
    if (row->file)
        print(" \\fI%s\\fR", row->file);
    for (const option_row *option = option_table; option < option_table + option_count; option++)
        if (option->needed_by & 1U << command) {
            print(" \\fB%s\\fR", option->name);
            print(" \\fI%s\\fR", option->value);
        }
    printf(" [\\fIOPTION\\fR]...\n");
}

static void print_option(const option_row *option) {
    print(".TP\n\\fB%s\\fR", option->name);
    if (option->value)
        print(" \\fI%s\\fR", option->value);
    print("\n\\&%s\n", option->summary);
}

static void print_synopsis(void) {
    for (command_id command = 0; command < COMMAND_COUNT; command++) {
        print_usage(command);
        printf(".br\n");
    }
}

static void print_common_options(void) {
    for (const option_row *option = option_table; option < option_table + option_count; option++)
        if (option->commands == every_command)
            print_option(option);
}

static void print_command(command_id command) {
    const command_row *row = &command_table[command];
    print(".SS \"clnet\\-run %s\"\n", row->name);
    print("\\&%s\n", row->summary);
    print(".IP\n.EX\n%s\n.EE\n", row->example);
    for (const option_row *option = option_table; option < option_table + option_count; option++)
        if (option->commands != every_command && option->commands & 1U << command)
            print_option(option);
}

int main(void) {
    char line[256];
    while (fgets(line, sizeof line, stdin))
        if (strcmp(line, "%synopsis\n") == 0)
            print_synopsis();
        else if (strcmp(line, "%common options\n") == 0)
            print_common_options();
        else if (strcmp(line, "%commands\n") == 0)
            for (command_id command = 0; command < COMMAND_COUNT; command++)
                print_command(command);
        else
            printf("%s", line);
    return ferror(stdin) || fflush(stdout) != 0 || ferror(stdout);
}
