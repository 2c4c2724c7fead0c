/* page.c: audits as one HTML page, with no script and nothing to fetch.
 *
 * Whatever comes from a table reaches the page through put(), which escapes it. */
#include "column/text.h"
#include "ops/audit/wording.h"

static const char HEAD[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
    "'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<style>\n"
    ":root{--ink:#1c2733;--soft:#5b6b7b;--paper:#fff;--panel:#f3f6f9;--line:#d7dee6;--bar:#9db8d2;"
    "--good:#1a7f4b;--bad:#c2362b;--warn:#a85f00}\n"
    "@media(prefers-color-scheme:dark){:root{--ink:#e3e9ef;--soft:#9babbb;--paper:#131a21;--panel:#1c2630;"
    "--line:#33414f;--bar:#4a6b8a;--good:#56c78c;--bad:#f2776b;--warn:#e8a54a}}\n"
    "body{font:15px/1.5 system-ui,sans-serif;color:var(--ink);background:var(--paper);max-width:900px;"
    "margin:0 auto;padding:24px 20px}\n"
    "h1{font-size:26px;margin:0;overflow-wrap:anywhere}h2{font-size:17px;margin:20px 0 6px}\n"
    "p{margin:4px 0}section{margin-bottom:40px}.soft,dt{color:var(--soft)}h2 "
    ".soft{font-weight:400;font-size:14px}\n"
    ".clean,.closed{--tone:var(--good)}.damaged,.proven{--tone:var(--bad)}"
    ".suspect,.unknown,.at-risk{--tone:var(--warn)}.plain{--tone:var(--bar)}\n"
    ".verdict{font-size:19px;font-weight:600;color:var(--tone)}.verdict::first-letter{text-transform:"
    "uppercase}\n"
    "svg{width:100%;display:block}svg rect{fill:var(--tone)}svg line{stroke:var(--line)}"
    "svg text{font-size:11px;fill:var(--soft);text-anchor:middle}svg "
    ".mark{fill:var(--tone);font-weight:700}\n"
    "article{border-left:4px solid var(--tone);background:var(--panel);padding:1px 16px "
    "14px;margin-top:16px}\n"
    "article h2{margin-top:12px}dl{display:grid;grid-template-columns:5.5em 1fr;gap:3px 8px;margin:0 0 "
    "10px}\n"
    "dd{margin:0;white-space:pre-line;overflow-wrap:anywhere}code,td,th{font:13px ui-monospace,monospace}\n"
    "code{background:var(--paper);border:1px solid var(--line);padding:2px 6px;user-select:all}\n"
    ".rows{overflow-x:auto}table{border-collapse:collapse;background:var(--paper)}th{font-weight:700}\n"
    "td,th{border:1px solid var(--line);padding:3px 10px;text-align:left;white-space:pre-wrap}\n"
    "</style>\n";

enum { LABELLED_BARS = 12, WIDTH = 860, BASE = 130, TALLEST = 95 };

/* The first failure sticks, and later calls do nothing. */
typedef struct {
    calve_buf *out;
    calve_arena arena;
    calve_status st;
    calve_error *err;
} page;

#define MARKUP(p, ...)                                                                                       \
    ((p)->st = (p)->st != CALVE_OK ? (p)->st : calve_buf_printf((p)->out, (p)->err, __VA_ARGS__))

static void put_bytes(page *p, calve_bytes text) {
    for (size_t i = 0; i < text.size && p->st == CALVE_OK; i++) {
        uint8_t byte = text.data[i];
        if (byte < ' ' && byte != '\n' && byte != '\t')
            MARKUP(p, "&#%d;", 0x2400 + byte); /* its picture */
        else if (strchr("&<>\"'", byte))
            MARKUP(p, "&#%d;", byte);
        else
            p->st = calve_buf_append(p->out, &byte, 1, p->err);
    }
}

/* NULL is a text that memory ran out for. */
static void put(page *p, const char *before, const char *text, const char *after) {
    if (!text && p->st == CALVE_OK) p->st = calve_error_nomem(p->err);
    MARKUP(p, "%s", before);
    if (text) put_bytes(p, calve_bytes_of(text));
    MARKUP(p, "%s", after);
}

static const char *tone_of(const calve_finding *finding) {
    return finding->state == CALVE_OPEN ? calve_grade_name(finding->grade) : "closed";
}

static void draw_bar(page *p, const calve_audit *audit, size_t index, int64_t most) {
    const calve_bar *one = &audit->bars.items[index];
    size_t count = audit->bars.count;
    const calve_finding *finding = calve_finding_at(audit, one->snapshot);
    int pitch = CALVE_MAX(WIDTH / (int)count, 1), width = CALVE_MIN(pitch * 3 / 4 + 1, 56);
    int middle = (int)((2 * index + 1) * WIDTH / (2 * count));
    int height = 2 + (one->live > 0 ? (int)(TALLEST * ((double)one->live / (double)most)) : 0),
        top = BASE - height;
    bool is_labelled = count <= LABELLED_BARS;
    if (finding) MARKUP(p, "<a href=\"#f%s\">", finding->id);
    MARKUP(p, "<g class=\"%s\"><title>Snapshot %" PRId64 ", %s: %s", finding ? tone_of(finding) : "plain",
           one->snapshot->id, calve_time_of(one->snapshot->timestamp_ms).text,
           one->live < 0 ? "unreadable" : CALVE_COUNT_TEXT(one->live, "live row"));
    put(p, " (", one->snapshot->operation, ")</title>");
    MARKUP(p, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\"/>", middle - width / 2, top, width, height);
    if (one->live >= 0 && (is_labelled || finding || !index || index + 1 == count))
        MARKUP(p, "<text x=\"%d\" y=\"%d\">%" PRId64 "</text>", middle, top - 4, one->live);
    if (finding) MARKUP(p, "<text class=\"mark\" x=\"%d\" y=\"%d\">&#9660;</text>", middle, top - 18);
    if (is_labelled) {
        MARKUP(p, "<text x=\"%d\" y=\"%d\">", middle, BASE + 15);
        put(p, "", one->snapshot->operation, "</text>");
    }
    MARKUP(p, "</g>%s\n", finding ? "</a>" : "");
}

static void draw_timeline(page *p, const calve_audit *audit) {
    int64_t most = 1;
    for (size_t i = 0; i < audit->bars.count; i++) most = CALVE_MAX(most, audit->bars.items[i].live);
    MARKUP(p, "<h2>Live rows at each snapshot");
    if (audit->bars.count < audit->snapshots.count)
        MARKUP(p, " <span class=\"soft\">%zu of %zu shown</span>", audit->bars.count, audit->snapshots.count);
    MARKUP(p, "</h2>\n<svg viewBox=\"-20 0 %d %d\" role=\"img\" aria-label=\"Live rows at each snapshot\">\n",
           WIDTH + 40, BASE + 20);
    MARKUP(p, "<line x1=\"0\" x2=\"%d\" y1=\"%d\" y2=\"%d\"/>\n", WIDTH, BASE, BASE);
    for (size_t i = 0; i < audit->bars.count; i++) draw_bar(p, audit, i, most);
    MARKUP(p, "</svg>\n");
}

static void put_rows(page *p, const calve_column *rows, uint64_t total) {
    calve_buf text = {0};
    MARKUP(p, "<div class=\"rows\"><table><tr>");
    for (size_t i = 0; i < rows->child_count; i++) put(p, "<th>", rows->type->fields[i].name, "</th>");
    for (size_t row = 0; row < rows->length; row++) {
        MARKUP(p, "</tr>\n<tr>");
        for (const calve_column *column = rows->children;
             column && column < rows->children + rows->child_count; column++) {
            calve_buf_clear(&text);
            MARKUP(p, "<td%s>", calve_column_is_null(column, row) ? " class=\"soft\"" : "");
            if (p->st == CALVE_OK) p->st = calve_column_format(&text, column, row, p->err);
            put_bytes(p, calve_buf_view(&text));
            MARKUP(p, "</td>");
        }
    }
    MARKUP(p, "</tr></table></div>\n");
    if (total > rows->length) MARKUP(p, "<p class=\"soft\">and %" PRIu64 " more</p>\n", total - rows->length);
    calve_buf_free(&text);
}

static void put_finding(page *p, const calve_audit *audit, const calve_finding *finding) {
    calve_props facts = {0};
    MARKUP(p, "<article id=\"f%s\" class=\"%s\">", finding->id, tone_of(finding));
    put(p, "<h2>", calve_say_finding(&p->arena, finding), " <span class=\"soft\">");
    MARKUP(p, "%s%s &middot; %s%s</span></h2>\n<dl>", calve_grade_name(finding->grade),
           finding->grade != CALVE_SUSPECT ? ""
           : finding->is_doubtful          ? ", low confidence"
                                           : ", high confidence",
           finding->id, (const char *[]){"", " &middot; repaired", " &middot; accepted"}[finding->state]);
    if (p->st == CALVE_OK) p->st = calve_say_facts(&facts, &p->arena, audit, finding, p->err);
    for (size_t i = 0; i < facts.count; i++) {
        bool is_command = strcmp(facts.items[i].key, "remedy") == 0;
        put(p, "<dt>", facts.items[i].key, "</dt>");
        put(p, is_command ? "<dd><code>" : "<dd>", facts.items[i].value,
            is_command ? "</code></dd>\n" : "</dd>\n");
    }
    MARKUP(p, "</dl>\n");
    if (finding->sample.length) put_rows(p, &finding->sample, finding->row_count);
    MARKUP(p, "</article>\n");
}

static void put_audit(page *p, const calve_audit *audit) {
    MARKUP(p, "<section class=\"%s\">", calve_verdict_name(calve_audit_verdict(audit)));
    put(p, "<h1>", audit->table, "</h1>\n");
    put(p, "<p class=\"verdict\">", calve_say_verdict(&p->arena, audit), "</p>\n");
    put(p, "<p class=\"soft\">", calve_say_window(&p->arena, audit), "</p>\n");
    if (audit->snapshots.count && !audit->options.metadata_only) draw_timeline(p, audit);
    for (size_t i = 0; audit->options.metadata_only && i < audit->risks.count; i++) {
        MARKUP(p, "<p>Snapshot %" PRId64, audit->risks.items[i].snapshot->id);
        put(p, ": ", audit->risks.items[i].reason, ".</p>\n");
    }
    for (size_t i = 0; i < audit->findings.count; i++) put_finding(p, audit, audit->findings.items[i]);
    MARKUP(p, "</section>\n");
}

calve_status calve_audit_page(calve_buf *out, const calve_audits *audits, calve_error *err) {
    page p = {out, .err = err};
    put(&p, HEAD, "", "");
    put(&p, "<title>Audit of ", audits->subject,
        "</title></head><body>\n<p class=\"soft\">Calve audit</p>\n");
    for (size_t i = 0; i < audits->count; i++) put_audit(&p, &audits->items[i]);
    if (!audits->count) put(&p, "<p>", audits->subject, " has no tables.</p>\n");
    MARKUP(&p, "</body></html>\n");
    calve_arena_free(&p.arena);
    return p.st;
}
