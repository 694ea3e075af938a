// One table, as each program would save it.
#include "base/numbers.h"
#include "io/table_cells.h"
#include "support/tables.h"

#include <iconv.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#define ROWS "{a,b}: 1.5 -2 >1; 0.25 30 >0; 3 4.75 >1; 7 8 >0;"
#define CLEAN "x,y > kind " ROWS
#define BARE " >  " ROWS
#define BODY "1.5,-2,b\n0.25,30,a\n3,4.75,b\n7,8,a\n"
#define SEMICOLONS "1,5;-2;b\n0,25;30;a\n3;4,75;b\n7;8;a\n"
#define CHECK(cases) check_tables(cases, CN_COUNT(cases), (clnet_data_options){0})

static void each_programs_habits_give_the_clean_table(void **state) {
    (void)state;
    static const table_case cases[] = {
        {"x,y,kind\n" BODY, NULL, CLEAN},
        {"x,y,kind\n" BODY, "KIND", CLEAN},
        {"x,y,kind\n" BODY, "3", CLEAN},
        {"x,y,kind\r1.5,-2,b\r0.25,30,a\r3,4.75,b\r7,8,a", NULL, CLEAN},
        {"x,y,kind\r\r\n1.5,-2,b\r\r\n0.25,30,a\r\n3,4.75,b\n7,8,a\r\n\x1A", NULL, CLEAN},
        {"kind,x,y\nb,1.5,-2\na,0.25,30\nb,3,4.75\na,7,8\n", "kind", CLEAN},
        // Excel and LibreOffice
        {"sep=;\nx;y;kind\n" SEMICOLONS, NULL, CLEAN},
        {"\xEF\xBB\xBF\"SEP=,\",,\nx,y,kind\n" BODY, NULL, CLEAN},
        {"Plants, 2024;;\n;;\nx;y;kind\n" SEMICOLONS ";;\n;;\n", NULL, CLEAN},
        {",,,,\n,x,y,kind,\n,1.5,-2,b,\n,0.25,30,a,\n,,,,\n,3,4.75,b,,\n,7,8,a\n", NULL, CLEAN},
        {"x,,y,kind\n1.5,,-2,b\n0.25,,30,a\n3,,4.75,b\n7,,8,a\n", NULL, CLEAN},
        {"x,y,kind\n\"1,5\",-2,b\n\"0,25\",30,a\n3,\"4,75\",b\n7,8,a\n", NULL, CLEAN},
        {"x\ty\tkind\n1,5\t\xE2\x88\x92"
         "2\tb\n2,5E-01\t3E+1\ta\n+3\t4,75\xC2\xA0\tb\n7,0\t08\ta\n",
         NULL, CLEAN},
        // R: write.csv, write.csv2 and write.table
        {"\"\",\"x\",\"y\",\"kind\"\n\"1\",1.5,-2,\"b\"\n\"2\",0.25,30,\"a\"\n\"3\",3,4.75,\"b\"\n"
         "\"4\",7,8,\"a\"\n",
         NULL, CLEAN},
        {"\"\";\"x\";\"y\";\"kind\"\n\"Fiat 128\";1,5;-2;\"b\"\n\"Ford\";0,25;30;\"a\"\n"
         "\"Volvo\";3;4,75;\"b\"\n\"Lotus\";7;8;\"a\"\n",
         NULL, CLEAN},
        {"\"x\" \"y\" \"kind\"\n\"1\" 1.5 -2 \"b\"\n\"2\" 0.25 30 \"a\"\n\"3\" 3 4.75 \"b\"\n"
         "\"4\" 7 8 \"a\"\n",
         NULL, CLEAN},
        {"\"x\"\t\"y\"\t\"kind\"\n\"17\"\t1.5\t-2\t\"b\"\n\"2\"\t0.25\t30\t\"a\"\n"
         "\"40\"\t3\t4.75\t\"b\"\n\"4\"\t7\t8\t\"a\"\n",
         NULL, CLEAN},
        // pandas and NumPy
        {",x,y,kind\n9,1.5,-2.0,b\n4,0.25,30.0,a\n0,3.0,4.75,b\n2,7.0,8.0,a\n", NULL, CLEAN},
        {",Unnamed: 0,x,y,kind\n0,0,1.5,-2,b\n1,1,.25,30,a\n2,2,3,4.75,b\n3,3,7.,8,a\n", NULL,
         CLEAN},
        {"# x,y,kind\n" BODY, NULL, CLEAN},
        {"# x y kind\n1.5 -2 b\n0.25 30 a\n3 4.75 b\n7 8 a\n", NULL, CLEAN},
        {"# made by hand\n# on 2024-05-01\nx,y,kind\n" BODY, NULL, CLEAN},
        // MATLAB: writetable with row names, and save -ascii
        {"Row,x,y,kind\np,1.5,-2,b\nq,0.25,30,a\nr,3,4.75,b\ns,7,8,a\n", NULL, CLEAN},
        {"   1.5000000e+00  -2.0000000e+00   2.5000000e-01\n"
         "   3.0000000e+00   4.0000000e+00   5.0000000e-01\n",
         NULL, " >  {}: 1.5 -2 >0.25; 3 4 >0.5;"},
        // By hand
        {" x , y , kind \n1.5, -2, b\n 0.25 ,\t30, \"a\" \n\" 3 \", 4.75, b\n7, 8, a\n \n", NULL,
         CLEAN},
        {"x|y|kind\n1.5|-2|b\n0.25|30|a\n3|4.75|b\n7|8|a\n", NULL, CLEAN},
    };
    CHECK(cases);
}

static void titles_are_told_from_headers_and_examples(void **state) {
    (void)state;
    static const table_case cases[] = {
        {"Plants\nx,y,kind\n" BODY, NULL, CLEAN},
        {"Plants, trees, and shrubs\nx,y,kind\n" BODY, NULL, CLEAN},
        {"Plants, trees, shrubs, ferns, 2024\nx,y,kind\n" BODY, NULL, CLEAN},
        {"\"Plants,trees\",,\nExported,2024\nx,y,kind\n\n" BODY, NULL, CLEAN},
        {"\"Plants\" of 5\" or more\nx,y,kind\n" BODY, NULL, CLEAN},
        {"\"Two\nlines\"\nx,y,kind\n" BODY, NULL, CLEAN},
        {"2024\nx,y,kind\n" BODY, NULL, CLEAN},
        {"kind\nx,y,kind\n" BODY, "kind", CLEAN},
        {"A;B;C\n\nx;y;kind\n" SEMICOLONS, NULL, CLEAN},
        {"A;B;C\nx;y;kind\n" SEMICOLONS, "kind", CLEAN},
        {BODY, NULL, BARE},
        {SEMICOLONS, "3", BARE},
        {"b,1.5,-2\na,0.25,30\nb,3,4.75\na,7,8\n", "1", BARE},
        {"Plants, May 2024\n" BODY, NULL, BARE " ! t.csv: the table has no header, and what is"},
        // Headers of numbers
        {"400,410,kind\n" BODY, "kind", "400,410 > kind " ROWS},
        {"x,2020,kind\n" BODY, NULL, "x,2020 > kind " ROWS},
        {"0,1,kind\n" BODY, NULL, "0,1 > kind " ROWS},
        {",0,1\n0,1.5,2.5\n1,3.5,4.5\n2,5.5,6.5\n", NULL,
         "0 > 1 {}: 1.5 >2.5; 3.5 >4.5; 5.5 >6.5;"},
        {"2019,2020\n1,2.5\n", "2020", "2019 > 2020 {}: 1 >2.5;"},
        {"0,1,2\n0.5,1,2.5\n", NULL, "0,1 > 2 {}: 0.5 1 >2.5; ! t.csv: row 1 counts from 0"},
        {"0,1\n0.5,2.5\n", NULL, " >  {}: 0 >1; 0.5 >2.5; ! t.csv: row 1 counts from 0"},
        {"x,y,a\n" BODY, "a", "x,y > a " ROWS},
        {"x,y,a\n" BODY, NULL, "x,y > a " ROWS},
        {"Plants\nx,y,a\n" BODY, "3", "x,y > a " ROWS},
        {"0,1,2,y\n5,6,7,0.5\n8,9,1,2\n", "4", "0,1,2 > y {}: 5 6 7 >0.5; 8 9 1 >2;"},
        {"400,410,y\n5,6,0.5\n8,9,2\n", "3", "correct it, or if this row is the header, give"},
        {"A,B,C\n400,410,kind\n" BODY, "kind", "400,410 > kind " ROWS},
        {"x,y\n1,2020\n", "2020", "the target cannot be column 2020"},
        {"400,410,kind\n" BODY, NULL, "row 1, column 3: no other row has \"kind\" there"},
        // A spoilt first example is never a title or a header.
        {"1.5,oops,b\n" BODY, NULL, "row 1, column 2: \"oops\" is text"},
        {"oops,oops,b\n" BODY, NULL, "row 1, column 1: \"oops\" is text"},
        {"<0.1,<0.2,b\n" BODY, NULL, "row 1, column 1: \"<0.1\" is text"},
        {"0,1,oops\n5,6,0.5\n8,9,2\n", NULL, "row 1, column 3: \"oops\" is text"},
        {",,b\n" BODY, NULL, "row 1, column 1: the value is missing"},
        {",7.5\n2,1.5\n3,2.5\n4,0.5\n", NULL, "row 1, column 1: the value is missing"},
        {"1.5,2\n" BODY, NULL, "row 1, column 3: the value is missing"},
        {"\"1.5,2,a\n" BODY, NULL, "row 1, column 1: its opening quote"},
        {"x,y,kind\ncm,kg,name\n" BODY, NULL, "row 2, column 1 (\"x\"): \"cm\" is text"},
        {"x,y,kind\ncm,kg,\n" BODY, NULL, "row 2, column 1 (\"x\"): \"cm\" is text"},
        {"x,y,kind\nGroup 1\n" BODY, NULL, "row 2, column 1 (\"x\"): \"Group 1\" is text"},
        {"x,y,kind\n" BODY "x,y,kind\n" BODY, "kind", "row 6, column 1 (\"x\"): \"x\" is text"},
        {"x,y,kind\n" BODY "x,y,kind\n" BODY, NULL, "row 6, column 1 (\"x\"): \"x\" is text"},
    };
    CHECK(cases);
}

static void labels_may_hold_anything(void **state) {
    (void)state;
    static const table_case cases[] = {
        {"x,\"the\r\nkind\"\r\n1,\"a, \"\"b\"\"\"\r\n2,5\" disk\r\n3,\"c\r\nd\"\r\n4,e;f\r\n", NULL,
         "x > the\nkind {5\" disk,a, \"b\",c\nd,e;f}: 1 >1; 2 >0; 3 >2; 4 >3;"},
        {"x;kind\n1,5;a,b,c\n2,5;=1+1\n", NULL, "x > kind {=1+1,a,b,c}: 1.5 >1; 2.5 >0;"},
        {"Na,on,kind\n1,TRUE,-\n2,False,None\n", NULL, "Na,on > kind {-,None}: 1 1 >0; 2 0 >1;"},
        {"x,Gr\xF6\xDF"
         "e\n1,\x80\n2,\xE9\n",
         "GRÖSSE", "x > Größe {é,€}: 1 >1; 2 >0;"},
    };
    CHECK(cases);
}

static void numbers_are_read_exactly(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        double number = (next_uniform(&seed) - 0.5) * pow(10, 80 * next_uniform(&seed) - 40);
        int digits = (int)(50 * next_uniform(&seed));
        cn_phrase text = cn_phrase_of(i % 2 ? "%.*e" : "%.*f", digits, number);
        double wanted = strtod(text.text, NULL);
        char *point = strchr(text.text, '.');
        if (point && i % 4 < 2)
            *point = ',';
        assert_close(cn_cell_of(text.text).number, wanted, 0);
    }
    const char *const texts[] = {"0x10", "1e", "e5", "1,", ".", "-", "1.2.3", "1 2", "5%", "1e1.5"};
    for (int i = 0; i < CN_COUNT(texts); i++)
        assert_int_equal(cn_cell_of(cn_phrase_of("%s", texts[i]).text).kind, CN_CELL_TEXT);
}

// ---- Any mixture

enum { MOST_ROWS = 260, MOST_FEATURES = 4 };

typedef struct {
    uint64_t seed; // of the values
    bool has_header;
    bool has_text_labels;
    bool has_labels_first;
    // What must make no difference
    char delimiter;
    bool has_decimal_commas;
    bool quotes_all;
    bool has_blank_rows;
    int padding;
    const char *title;
    const char *line_end;
} dialect;

static int below(uint64_t *seed, int count) {
    return (int)(next_uniform(seed) * count);
}

static void add_cell(cn_text *text, const dialect *style, int column, cn_phrase cell) {
    const char *quote = style->quotes_all || strchr(cell.text, style->delimiter) ? "\"" : "";
    cn_text_add(text, "%.*s%s%s%s", column > 0, &style->delimiter, quote, cell.text, quote);
}

static void end_row(cn_text *text, const dialect *style) {
    for (int i = 0; i < style->padding; i++)
        cn_text_add(text, "%c", style->delimiter);
    cn_text_add(text, "%s", style->line_end);
}

static cn_phrase cell_at(const dialect *style, int row, bool is_label, int column, uint64_t *seed) {
    static const char *const labels[] = {"été", "a; b, c", "=SUM(1)"};
    if (row < 0)
        return is_label ? cn_phrase_of("Espèce") : cn_phrase_of("size %d, in €", column);
    if (is_label && style->has_text_labels)
        return cn_phrase_of("%s", labels[row % 3]);
    // The first number shows the mark to be decimal, as some number does in any real table.
    int digits = row == 0 ? 2 : below(seed, 5);
    cn_phrase number = is_label ? cn_phrase_of("%d", 10 * (row % 3) - 1)
                                : cn_phrase_of("%.*f", digits, 200 * next_uniform(seed) - 50);
    char *point = strchr(number.text, '.');
    if (point && style->has_decimal_commas)
        *point = ',';
    return number;
}

static cn_text written(const dialect *style) {
    uint64_t seed = style->seed;
    int rows = 6 + below(&seed, below(&seed, 8) ? 10 : MOST_ROWS);
    int features = 1 + below(&seed, MOST_FEATURES);
    cn_text text = {0};
    if (style->title && style->has_header) {
        cn_text_add(&text, "%s", style->title);
        end_row(&text, style);
    }
    for (int row = -style->has_header; row < rows; row++) {
        for (int i = 0; i <= features; i++)
            add_cell(&text, style, i,
                     cell_at(style, row, i == (style->has_labels_first ? 0 : features), i, &seed));
        for (int ends = style->has_blank_rows && row % 3 ? 2 : 1; ends > 0; ends--)
            end_row(&text, style);
    }
    return text;
}

static const char *outcome_in(const char *encoding, bool has_mark, const dialect *style) {
    static char bytes[1 << 16];
    cn_text text = written(style);
    cn_bytes parts[] = {{"\xEF\xBB\xBF", has_mark && *encoding == 'U' ? 3 : 0},
                        {text.bytes, text.length}};
    iconv_t converter = iconv_open(encoding, "UTF-8");
    char *end = bytes;
    size_t room = sizeof bytes;
    for (int i = 0; i < CN_COUNT(parts); i++)
        assert_int_equal(iconv(converter, &parts[i].bytes, &parts[i].length, &end, &room), 0);
    assert_int_equal(iconv_close(converter), 0);
    cn_text_free(&text);
    return table_outcome(bytes, (size_t)(end - bytes),
                         (clnet_data_options){.target = style->has_labels_first ? "1" : NULL});
}

static void any_mixture_gives_the_clean_table(void **state) {
    (void)state;
    static const char *const encodings[] = {"UTF-8", "UTF-16LE", "UTF-16BE", "WINDOWS-1252"};
    static const char *const titles[] = {NULL, "Mesures", "Plants, May 2024", "\"Run 7; 1,5 m\""};
    static const char *const ends[] = {"\n", "\r\n", "\r"};
    uint64_t seed = 2;
    for (uint64_t round = 0; round < 1000; round++) {
        dialect style = {round,          round % 4 > 0, round % 3 > 0,
                         round % 5 == 0, ',',           .line_end = "\n"};
        cn_text wanted = {0};
        cn_text_add(&wanted, "%s", outcome_in("UTF-8", false, &style));
        assert_contains(wanted.bytes,
                        style.has_text_labels ? "{=SUM(1),a; b, c,été}" : "{-1,9,19}");
        style.delimiter = ",;\t"[below(&seed, 3)];
        style.has_decimal_commas = below(&seed, 2);
        style.quotes_all = below(&seed, 3) == 0;
        style.has_blank_rows = below(&seed, 3) == 0;
        style.padding = below(&seed, 3);
        style.title = titles[below(&seed, CN_COUNT(titles))];
        style.line_end = ends[below(&seed, CN_COUNT(ends))];
        const char *encoding = encodings[below(&seed, CN_COUNT(encodings))];
        assert_string_equal(outcome_in(encoding, below(&seed, 2), &style), wanted.bytes);
        cn_text_free(&wanted);
    }
}

static void any_name_will_do_and_so_will_a_pipe(void **state) {
    (void)state;
    enum { ROW_COUNT = 5000 }; // more than is read at first, and less than a pipe holds
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    for (int i = 0; i < ROW_COUNT; i++)
        assert_int_equal(write(ends[1], "1,2.5\n", 6), 6);
    assert_int_equal(close(ends[1]), 0);
    cn_phrase piped = cn_phrase_of("/dev/fd/%d", ends[0]);
    const char *const paths[] = {piped.text, "t.tsv", "t.txt", "t.data", "T.CSV", "t"};
    for (int i = 0; i < CN_COUNT(paths); i++) {
        if (i > 0)
            put_file(paths[i], BODY, strlen(BODY));
        clnet_data *data = NULL;
        assert_ok(clnet_data_load(paths[i], NULL, &data));
        assert_int_equal(clnet_data_count(data, CLNET_DATA_TRAIN), i > 0 ? 4 : ROW_COUNT);
        clnet_data_destroy(data);
    }
    assert_int_equal(close(ends[0]), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        test_in_folder(each_programs_habits_give_the_clean_table),
        test_in_folder(titles_are_told_from_headers_and_examples),
        test_in_folder(labels_may_hold_anything),
        cmocka_unit_test(numbers_are_read_exactly),
        test_in_folder(any_mixture_gives_the_clean_table),
        test_in_folder(any_name_will_do_and_so_will_a_pipe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
