/* A tree of summaries along one line, from which a worker on a GPU gets a wide window without
 * reading it.
 *
 * A leaf has 2^leaf_bits positions, and the first starts `shift` before the line does. A node of
 * each further level has four of the level below. Unless `front` is zero, every leaf also has a
 * summary of so many of its first positions. The host sets those two so that the window before
 * each run is whole leaves and one front. */
#ifndef GR_WINDOW_TREE_H
#define GR_WINDOW_TREE_H

#include "portable.h"

enum { GR_BRANCH_BITS = 2, GR_BRANCHES = 1 << GR_BRANCH_BITS };

typedef struct {
    char *nodes;
    i64 node_stride, line_stride; /* in bytes */
    i64 leaves, shift, front;
    int leaf_bits, levels; /* with no levels, there is no tree */
} gr_tree;

/* The nodes before a level's first. The fronts come before all. */
GR_INLINE i64 gr_nodes_below(const gr_tree *tree, int level)
{
    const u64 merged = (u64)(tree->leaves - (tree->leaves >> GR_BRANCH_BITS * level));
    return (tree->front ? tree->leaves : 0) + (i64)(merged * GR_BRANCHES / (GR_BRANCHES - 1));
}

GR_INLINE char *gr_front_node(const gr_tree *tree, i64 leaf)
{
    return tree->nodes + leaf * tree->node_stride;
}

GR_INLINE char *gr_tree_node(const gr_tree *tree, int level, i64 index)
{
    return tree->nodes + (gr_nodes_below(tree, level) + index) * tree->node_stride;
}

/* Some positions, with their summary, or null if they must be read. */
typedef struct {
    const char *node;
    i64 end;
} gr_span_of_line;

/* The longest span that starts the positions [first, end), of which there is at least one. */
GR_INLINE gr_span_of_line gr_leading_span(const gr_tree *tree, i64 first, i64 end)
{
    gr_span_of_line span = {(const char *)0, end};
    if (!tree->levels) return span;
    const int bits = tree->leaf_bits;
    const i64 place = first ? first + tree->shift : 0, rest = end + tree->shift - place;
    const i64 leaf = place >> bits, leaves = rest >> bits;
    if (leaf << bits != place) {
        span.end = gr_min(end, ((leaf + 1) << bits) - tree->shift);
    } else if (leaves) {
        const i64 aligned = leaf ? gr_min(leaves, leaf & -leaf) : leaves;
        const int level =
            (int)gr_min((63 - gr_leading_zeros((u64)aligned)) / GR_BRANCH_BITS, tree->levels - 1);
        span.node = gr_tree_node(tree, level, leaf >> GR_BRANCH_BITS * level);
        span.end = place + (1LL << (bits + GR_BRANCH_BITS * level)) - tree->shift;
    } else if (rest == tree->front) {
        span.node = gr_front_node(tree, leaf);
    }
    return span;
}

#endif
