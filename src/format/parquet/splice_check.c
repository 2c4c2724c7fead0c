/* splice_check.c: walks the pages of the source and of the new file side by side, and accounts for each.
 *
 * It finds columns and counts rows for itself, and takes nothing from the splicer but the witness's notes. */
#include "format/parquet/splice_check.h"

#include "format/parquet/provenance.h"
#include "format/parquet/witness.h"

/* One leaf in both files. */
typedef struct pairing {
    const calve_pq_node *old, *new;
    const calve_metrics *metrics; /* or NULL */
    calve_extent *total;          /* its counts only, over the parts so far */
} pairing;

typedef struct workspace {
    calve_pq_pages old_pages, new_pages;
    calve_pq_unfolded page, dictionary;
    calve_buf marks;
    calve_arena arena;
} workspace;

typedef struct check {
    calve_splice_witness *witness;
    const calve_pq_file *old, *new;
    CALVE_VEC(pairing) pairs;
    workspace *spaces;
    calve_extent *totals; /* for each leaf of the new file */
    size_t first_group;   /* of the new file, for this part */
    bool is_last;
} check;

/* The progress through one chunk. */
typedef struct walk {
    workspace *space;
    const pairing *pair;
    const calve_bitset *keep;
    atomic_uint_fast64_t *faulty_row;
    const calve_testimony *testimony;
    const calve_pq_column_meta *old_meta, *new_meta;
    calve_pq_raw_page old_dictionary;
    bool has_dictionary, dictionary_loaded, trusts_bounds;
    calve_pq_column_index old_index, new_index;
    calve_pq_offset_index new_offsets;
    size_t old_count, new_count, sighting_count; /* of the pages passed */
    uint64_t row, end_row, new_rows;
    calve_extent total;
    calve_error *err;
} walk;

static calve_status fail(const walk *w, const char *what) {
    *w->faulty_row = w->row + 1;
    return calve_error_set(w->err, CALVE_VERIFY_FAILED, "the page from row %" PRIu64 " %s", w->row, what);
}

/* A page's header and body. The checksum is left to the caller. */
static calve_status whole_page(calve_bytes *out, calve_pq_pages *pages, const calve_pq_raw_page *page,
                               calve_error *err) {
    if (page->range.size > INT32_MAX) return calve_error_set(err, CALVE_UNSUPPORTED, "a page is over 2 GB");
    calve_pq_raw_page whole = {.header.compressed_page_size = (int32_t)page->range.size,
                               .range = page->range};
    return calve_pq_pages_body(out, pages, &whole, err);
}

/* The new page must be the one that was sighted or, without a sighting, the old one. */
static calve_status check_origin(const walk *w, const calve_pq_raw_page *new, const calve_pq_raw_page *old,
                                 const calve_sighting *sighting) {
    calve_bytes is, was;
    CALVE_TRY(whole_page(&is, &w->space->new_pages, new, w->err));
    size_t body_size = (size_t) new->header.compressed_page_size;
    if (new->header.has_crc &&
        calve_crc32(0, (calve_bytes){is.data + is.size - body_size, body_size}) != new->header.crc)
        return fail(w, "fails its checksum");
    if (sighting)
        return is.size == sighting->size && calve_crc32(0, is) == sighting->crc
                   ? CALVE_OK
                   : fail(w, "is not the one that was written");
    if (!old->range.size) return fail(w, "has a dictionary from nowhere");
    CALVE_TRY(whole_page(&was, &w->space->old_pages, old, w->err));
    return calve_bytes_equal(is, was) ? CALVE_OK : fail(w, "differs from the one that it copies");
}

static calve_status unfold_old(walk *w, const calve_pq_raw_page *old) {
    workspace *space = w->space;
    if (space->page.offset == old->range.offset) return CALVE_OK;
    return calve_pq_unfold(&space->page, &space->old_pages, old, (size_t)w->old_dictionary.header.num_values,
                           w->err);
}

static calve_status measure_old(calve_extent *out, walk *w, const calve_pq_raw_page *old) {
    workspace *space = w->space;
    CALVE_TRY(unfold_old(w, old));
    if (space->page.indices && space->page.value_count && !w->dictionary_loaded) {
        CALVE_TRY(calve_pq_unfold(&space->dictionary, &space->old_pages, &w->old_dictionary, 0, w->err));
        w->dictionary_loaded = true;
    }
    return calve_extent_measure(out, &space->marks, w->pair->old, &space->page, &space->dictionary, w->err);
}

/* What the source says of one of its pages. False if that is not everything. */
static bool stated_extent(calve_extent *out, const walk *w, const calve_pq_raw_page *old) {
    const calve_pq_node *leaf = w->pair->old;
    const calve_pq_column_index *index = &w->old_index;
    calve_pq_statistics said = CALVE_PQ_NO_STATISTICS;
    size_t i = w->old_count;
    if (i < index->page_count) {
        said.null_count = index->null_counts ? index->null_counts[i] : CALVE_PQ_ABSENT;
        said.nan_count = index->nan_counts ? index->nan_counts[i] : CALVE_PQ_ABSENT;
        if (!index->null_pages[i])
            said.min_value = index->min_values[i], said.max_value = index->max_values[i];
    } else if (leaf->depth.repetition) {
        return false; /* outside the page index, writers disagree on what is NULL in a list */
    } else if (old->header.has_statistics) {
        said = old->header.statistics;
    } else if (w->old_meta->statistics && w->old_meta->num_values == old->header.num_values) {
        said = *w->old_meta->statistics;
    }
    bool real = leaf->physical == CALVE_PQ_FLOAT || leaf->physical == CALVE_PQ_DOUBLE;
    *out = (calve_extent){.levels = old->header.num_values,
                          .nulls = leaf->depth.definition ? said.null_count : 0};
    out->has_range = out->nulls != out->levels;
    if (!w->trusts_bounds || out->nulls < 0 || (real && said.nan_count != 0)) return false;
    return !out->has_range || (said.min_value.data && said.max_value.data &&
                               calve_point_of(&out->low, leaf, said.min_value, false) &&
                               calve_point_of(&out->high, leaf, said.max_value, false));
}

/* Names what is untrue of the next new page, or gives NULL. */
static const char *untrue_bounds(const walk *w, const calve_extent *extent) {
    const calve_pq_node *leaf = w->pair->old;
    const calve_metrics *metrics = w->pair->metrics;
    const calve_pq_statistics *chunk = w->new_meta->statistics;
    const calve_pq_column_index *index = &w->new_index;
    size_t i = w->new_count;
    if (metrics && !calve_extent_within(extent, leaf, metrics->lower, metrics->upper, true))
        return "has values outside the bounds recorded for the file";
    if (chunk && !calve_extent_within(extent, leaf, chunk->min_value, chunk->max_value, false))
        return "has values outside the bounds of its row group";
    if (!index->page_count) return NULL;
    bool right = i < index->page_count && index->null_pages[i] == (extent->nulls == extent->levels) &&
                 (!index->null_counts || index->null_counts[i] == extent->nulls) &&
                 (!index->nan_counts || index->nan_counts[i] == extent->nans) &&
                 calve_extent_within(extent, leaf, index->min_values[i], index->max_values[i], false);
    return right ? NULL : "contradicts the column index";
}

/* The source's own bounds spare decoding the page. They may be looser than its values, so they never fail it.
 */
static calve_status extent_of_copy(calve_extent *out, walk *w, const calve_pq_raw_page *old,
                                   bool stated_is_enough) {
    if (w->testimony->dictionary.size && calve_pq_uses_dictionary(old->header.encoding)) {
        const calve_pq_unfolded *page = &w->space->page;
        CALVE_TRY(unfold_old(w, old));
        for (size_t i = 0; i < page->value_count; i++)
            if (calve_bitset_get(&w->testimony->changed, page->indices[i]))
                return fail(w, "uses a dictionary entry that has changed");
    }
    return stated_is_enough ? CALVE_OK : measure_old(out, w, old);
}

static calve_status check_place(const walk *w, const calve_pq_raw_page *new) {
    if (!new->range.size) return fail(w, "is missing");
    if (calve_pq_uses_dictionary(new->header.encoding) && !w->has_dictionary)
        return fail(w, "has lost its dictionary");
    if (!w->new_offsets.page_count) return CALVE_OK;
    const calve_pq_page_location *location =
        w->new_count < w->new_offsets.page_count ? &w->new_offsets.pages[w->new_count] : NULL;
    bool right = location && (uint64_t)location->offset == new->range.offset &&
                 (uint64_t)location->compressed_page_size == new->range.size &&
                 (uint64_t)location->first_row_index == w->new_rows;
    return right ? CALVE_OK : fail(w, "contradicts the offset index");
}

static void add_counts(calve_extent *total, const calve_extent *part) {
    total->levels += part->levels;
    total->nulls += part->nulls;
    total->nans += part->nans;
}

/* `rows` start in the old page, and `first` is the first that has any level in it. */
static calve_status check_unsighted_rows(bool *vanishes, const walk *w, uint64_t first, uint64_t rows) {
    uint64_t count = w->row + rows - first, kept = calve_bitset_count_range(w->keep, first, count);
    *vanishes = kept == 0;
    if (kept == 0 || kept == count) return CALVE_OK;
    return calve_error_set(w->err, CALVE_VERIFY_FAILED, "row %" PRIu64 " was not removed",
                           calve_bitset_next(w->keep, first, false));
}

static calve_status check_page(walk *w, const calve_pq_raw_page *old) {
    const calve_testimony *testimony = w->testimony;
    const calve_sighting *sighting =
        w->sighting_count < testimony->pages.count ? &testimony->pages.items[w->sighting_count] : NULL;
    if (sighting && sighting->source_offset != old->range.offset) sighting = NULL;
    /* The header's statistics go when the walk's window moves. */
    calve_extent extent = {0};
    bool stated = !sighting && stated_extent(&extent, w, old) && !untrue_bounds(w, &extent), vanishes = false;

    uint64_t rows = (uint64_t)old->row_count, first = w->row;
    if (old->row_count < 0 && sighting) {
        rows = sighting->source_rows;
    } else if (old->row_count < 0) {
        CALVE_TRY(unfold_old(w, old));
        rows = w->space->page.rows;
        first -= first && calve_pq_unfolded_continues(&w->space->page);
    }
    if (rows > w->end_row - w->row) return fail(w, "runs past its row group");
    if (sighting && (sighting->source_row != w->row || sighting->source_rows != rows))
        return fail(w, "was filtered as other rows");
    if (!sighting) CALVE_TRY(check_unsighted_rows(&vanishes, w, first, rows));

    if (!vanishes) {
        calve_pq_raw_page new;
        CALVE_TRY(calve_pq_pages_next(&new, &w->space->new_pages, w->err));
        CALVE_TRY(check_place(w, &new));
        CALVE_TRY(check_origin(w, &new, old, sighting));
        if (sighting)
            extent = sighting->extent;
        else
            CALVE_TRY(extent_of_copy(&extent, w, old, stated));
        const char *untrue = stated ? NULL : untrue_bounds(w, &extent);
        if (untrue) return fail(w, untrue);
        add_counts(&w->total, &extent);
        w->new_rows += sighting ? sighting->rows : rows;
        w->new_count++;
    }
    w->sighting_count += sighting != NULL;
    w->old_count++;
    w->row += rows;
    return CALVE_OK;
}

static calve_status check_chunk_totals(const walk *w, int64_t rows) {
    const calve_pq_statistics *statistics = w->new_meta->statistics;
    calve_pq_raw_page extra;
    CALVE_TRY(calve_pq_pages_next(&extra, &w->space->new_pages, w->err));
    const char *wrong = NULL;
    if (extra.range.size || w->space->new_pages.next != w->space->new_pages.end)
        wrong = "has pages to spare";
    else if (w->row != w->end_row || w->new_rows != (uint64_t)rows)
        wrong = "has the wrong number of rows";
    else if (w->new_meta->num_values != w->total.levels)
        wrong = "has the wrong count of values";
    else if (statistics && statistics->null_count >= 0 && statistics->null_count != w->total.nulls)
        wrong = "has the wrong count of NULLs";
    else if (statistics && statistics->nan_count >= 0 && statistics->nan_count != w->total.nans)
        wrong = "has the wrong count of NaNs";
    else if (w->new_index.page_count > w->new_count || w->new_offsets.page_count > w->new_count)
        wrong = "indexes pages that it lacks";
    if (!wrong) return CALVE_OK;
    return calve_error_set(w->err, CALVE_VERIFY_FAILED, "the row group that ends at row %" PRIu64 " %s",
                           w->end_row - 1, wrong);
}

static calve_status check_chunk(const check *c, workspace *space, pairing *pair, size_t old_group,
                                size_t new_group, calve_error *err) {
    walk w = {
        .space = space,
        .pair = pair,
        .keep = &c->witness->keep,
        .faulty_row = &c->witness->faulty_row,
        .testimony = &c->witness->chunks[old_group * c->witness->leaf_count + pair->old->first_leaf],
        .old_meta = calve_pq_file_chunk(c->old, old_group, pair->old)->meta,
        .new_meta = calve_pq_file_chunk(c->new, new_group, pair->new)->meta,
        .trusts_bounds = calve_pq_bounds_order(c->old, pair->old) == CALVE_PQ_TYPE_ORDER,
        .row = c->old->first_rows[old_group],
        .end_row = c->old->first_rows[old_group + 1],
        .err = err,
    };
    if (w.old_meta->codec != w.new_meta->codec) return fail(&w, "is labelled with another codec");
    calve_arena_free(&space->arena);
    space->page.offset = 0;
    CALVE_TRY(calve_pq_file_column_index(&w.old_index, &space->arena, c->old, old_group, pair->old, err));
    CALVE_TRY(calve_pq_file_column_index(&w.new_index, &space->arena, c->new, new_group, pair->new, err));
    CALVE_TRY(calve_pq_file_offset_index(&w.new_offsets, &space->arena, c->new, new_group, pair->new, err));
    CALVE_TRY(calve_pq_pages_open(&space->old_pages, c->old, old_group, pair->old, err));
    CALVE_TRY(calve_pq_pages_open(&space->new_pages, c->new, new_group, pair->new, err));

    calve_pq_raw_page page;
    CALVE_TRY(calve_pq_pages_dictionary(&w.old_dictionary, &space->old_pages, err));
    CALVE_TRY(calve_pq_pages_dictionary(&page, &space->new_pages, err));
    w.has_dictionary = page.range.size != 0;
    if (w.has_dictionary)
        CALVE_TRY(check_origin(&w, &page, &w.old_dictionary,
                               w.testimony->dictionary.size ? &w.testimony->dictionary : NULL));
    for (;;) {
        CALVE_TRY(calve_pq_pages_next(&page, &space->old_pages, err));
        if (!page.range.size) break;
        CALVE_TRY(check_page(&w, &page));
    }
    add_counts(pair->total, &w.total);
    return check_chunk_totals(&w, c->new->footer.row_groups[new_group].num_rows);
}

static uint64_t kept_in_group(const check *c, size_t group) {
    const uint64_t *first = &c->old->first_rows[group];
    return calve_bitset_count_range(&c->witness->keep, first[0], first[1] - first[0]);
}

static calve_status check_count(int64_t recorded, int64_t real, const char *what, calve_error *err) {
    if (recorded < 0 || recorded == real) return CALVE_OK;
    return calve_error_set(err, CALVE_VERIFY_FAILED, "%" PRId64 " %s are recorded, but there are %" PRId64,
                           recorded, what, real);
}

static calve_status check_pair(const check *c, workspace *space, pairing *pair, calve_error *err) {
    for (size_t group = 0, new_group = c->first_group; group < c->witness->group_count; group++)
        if (kept_in_group(c, group)) CALVE_TRY(check_chunk(c, space, pair, group, new_group++, err));
    if (!pair->metrics || !c->is_last) return CALVE_OK;
    CALVE_TRY(check_count(pair->metrics->values, pair->total->levels, "values", err));
    CALVE_TRY(check_count(pair->metrics->nulls, pair->total->nulls, "NULLs", err));
    return check_count(pair->metrics->nans, pair->total->nans, "NaNs", err);
}

static calve_status check_column(void *context, size_t index, unsigned slot, calve_error *err) {
    const check *c = context;
    pairing *pair = &c->pairs.items[c->pairs.count - 1 - index]; /* long text tends to come last */
    calve_status st = check_pair(c, &c->spaces[slot], pair, err);
    return calve_error_wrap(err, st == CALVE_CORRUPT ? CALVE_VERIFY_FAILED : st, "column %s",
                            pair->new->path);
}

static bool stored_alike(const calve_pq_node *old, const calve_pq_node *new) {
    if (old->shape != new->shape || old->required != new->required || old->child_count != new->child_count)
        return false;
    if (old->shape != CALVE_PQ_SHAPE_LEAF) return true;
    return old->physical == new->physical && old->width == new->width &&
           old->logical.unit == new->logical.unit &&
           old->type &&new->type &&calve_type_equal(old->type, new->type);
}

static calve_status pair_leaves(check *c, const calve_pq_node *old, const calve_pq_node *new_parent,
                                calve_error *err) {
    /* Only the two parts of a variant have no id. */
    const calve_pq_node *new = old->id == CALVE_NO_ID ? calve_pq_node_named(new_parent, old->name)
                                                      : calve_pq_node_child(new_parent, old->id);
    if (!new || !stored_alike(old, new))
        return calve_error_set(err, CALVE_VERIFY_FAILED, "column %s is missing or has changed its type",
                               old->path);
    if (old->shape == CALVE_PQ_SHAPE_LEAF)
        return CALVE_VEC_PUSH(&c->pairs, ((pairing){old, new, .total = &c->totals[new->first_leaf]}), err);
    for (size_t i = 0; i < old->child_count; i++) CALVE_TRY(pair_leaves(c, &old->children[i], new, err));
    return CALVE_OK;
}

static calve_status pair_columns(check *c, const calve_metrics *metrics, size_t metrics_count,
                                 calve_error *err) {
    const calve_pq_node *old = &c->old->tree.root, *new = &c->new->tree.root;
    const calve_ids *supplied = &c->witness->supplied;
    for (size_t i = 0; i < old->child_count; i++)
        if (!calve_ids_contain(supplied, old->children[i].id))
            CALVE_TRY(pair_leaves(c, &old->children[i], new, err));
    for (size_t i = 0; i < new->child_count; i++)
        if (!calve_ids_contain(supplied, new->children[i].id) &&
            !calve_pq_node_child(old, new->children[i].id))
            return calve_error_set(err, CALVE_VERIFY_FAILED, "column %s is not in the source",
                                   new->children[i].path);
    for (size_t i = 0; i < c->pairs.count; i++)
        for (size_t m = 0; m < metrics_count; m++)
            if (metrics[m].field_id == c->pairs.items[i].old->id) c->pairs.items[i].metrics = &metrics[m];
    return CALVE_OK;
}

/* Gives the row group of the new file that follows this part's. */
static calve_status check_rows(size_t *next_group, const check *c, const calve_bitset *keep,
                               calve_error *err) {
    const calve_splice_witness *witness = c->witness;
    if (!witness->chunks || witness->keep.size != keep->size || keep->size != c->old->base.row_count ||
        witness->group_count != c->old->footer.row_group_count ||
        witness->leaf_count != c->old->tree.root.leaf_count)
        return calve_error_set(err, CALVE_VERIFY_FAILED, "it was not spliced from this file");
    bool same = calve_bitset_equal(keep, &witness->keep);
    for (uint64_t row = 0; !same && row < keep->size; row++)
        if (calve_bitset_get(keep, row) != calve_bitset_get(&witness->keep, row))
            return calve_error_set(err, CALVE_VERIFY_FAILED, "row %" PRIu64 " was wrongly %s", row,
                                   calve_bitset_get(keep, row) ? "removed" : "kept");

    const calve_pq_footer *footer = &c->new->footer;
    size_t groups = c->first_group;
    same = true;
    for (size_t group = 0; same && group < witness->group_count; group++) {
        uint64_t kept = kept_in_group(c, group);
        if (kept)
            same =
                groups < footer->row_group_count && (uint64_t)footer->row_groups[groups++].num_rows == kept;
    }
    *next_group = groups;
    if (same && (!c->is_last || groups == footer->row_group_count)) return CALVE_OK;
    return calve_error_set(err, CALVE_VERIFY_FAILED,
                           "its row groups do not hold the %" PRIu64 " rows that were kept",
                           calve_bitset_count(keep));
}

static calve_status check_part(check *c, const calve_splice_part *part, const calve_metrics *metrics,
                               size_t metrics_count, calve_pool *pool, calve_error *err) {
    assert(part->source->format == CALVE_PARQUET);
    size_t next_group = 0;
    c->witness = part->witness;
    c->old = calve_pq_file_of(part->source);
    c->pairs.count = 0;
    CALVE_TRY(check_rows(&next_group, c, part->keep, err));
    CALVE_TRY(pair_columns(c, metrics, metrics_count, err));
    CALVE_TRY(calve_pool_run(pool, c->pairs.count, check_column, c, err));
    c->first_group = next_group;
    return CALVE_OK;
}

/* Everything after the magic number is about to be read. */
static void announce_pages(calve_file *file) {
    calve_file_prefetch(file, &(calve_range){4, file->size - 4}, 1);
}

calve_status calve_splice_check(const calve_splice_part *parts, size_t part_count, calve_datafile *spliced,
                                const calve_metrics *metrics, size_t metrics_count, calve_pool *pool,
                                calve_error *err) {
    assert(part_count && spliced->format == CALVE_PARQUET);
    check c = {.new = calve_pq_file_of(spliced)};
    const calve_datafile *source = parts->source;
    uint64_t kept = 0;
    calve_status st;
    CALVE_CHECK(calve_allocated(c.spaces = CALVE_NEW(workspace, calve_pool_slots(pool)), err));
    CALVE_CHECK(calve_allocated(c.totals = CALVE_NEW(calve_extent, c.new->tree.root.leaf_count), err));
    announce_pages(spliced->file);
    for (size_t i = 0; i < part_count; i++) {
        source = parts[i].source;
        announce_pages(source->file);
        kept += calve_bitset_count(parts[i].keep);
        c.is_last = i + 1 == part_count;
        CALVE_CHECK(check_part(&c, &parts[i], metrics, metrics_count, pool, err));
    }
    st = check_count(c.new->footer.num_rows, (int64_t)kept, "rows", err);
done:
    for (size_t i = 0; c.spaces && i < calve_pool_slots(pool); i++) {
        workspace *space = &c.spaces[i];
        calve_pq_pages_free(&space->old_pages);
        calve_pq_pages_free(&space->new_pages);
        calve_pq_unfolded_free(&space->page);
        calve_pq_unfolded_free(&space->dictionary);
        calve_buf_free(&space->marks);
        calve_arena_free(&space->arena);
    }
    calve_free(c.spaces);
    calve_free(c.totals);
    CALVE_VEC_FREE(&c.pairs);
    return calve_error_wrap(err, st, "%s, the rewrite of %s", spliced->file->path, source->file->path);
}
