//! LLVM's layout algorithms.

/// LLVM's `EdgeCount`, between two positions in a list of nodes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Edge {
    pub from: u64,
    pub to: u64,
    pub count: u64,
}

/// A block or a function.
#[derive(Clone, Copy)]
pub struct Node {
    pub size: u64,
    pub count: u64,
}

unsafe extern "C" {
    fn blockmark_layout(
        sizes: *const u64,
        counts: *const u64,
        nodes: usize,
        edges: *const Edge,
        call_offsets: *const u64,
        edge_count: usize,
        order: *mut u64,
    );
}

/// The ext-TSP order of a function's blocks. The first stays first.
pub fn order_blocks(blocks: &[Node], edges: &[Edge]) -> Vec<usize> {
    order(blocks, edges, None)
}

/// The cache-directed order of functions, given each call's offset in its caller.
pub fn order_functions(functions: &[Node], calls: &[(Edge, u64)]) -> Vec<usize> {
    let (edges, offsets): (Vec<_>, Vec<_>) = calls.iter().copied().unzip();
    order(functions, &edges, Some(&offsets))
}

fn order(nodes: &[Node], edges: &[Edge], call_offsets: Option<&[u64]>) -> Vec<usize> {
    assert!(edges.iter().all(|edge| edge.from.max(edge.to) < nodes.len() as u64));
    if nodes.len() < 2 {
        return (0..nodes.len()).collect();
    }
    let (sizes, counts): (Vec<_>, Vec<_>) =
        nodes.iter().map(|node| (node.size, node.count)).unzip();
    let mut order = vec![0; nodes.len()];
    let offsets = call_offsets.map_or(std::ptr::null(), <[u64]>::as_ptr);
    // SAFETY: there is a size, a count and a place in the order for each node, an offset for each
    // edge if there are any, and every edge joins two of the nodes.
    unsafe {
        blockmark_layout(
            sizes.as_ptr(),
            counts.as_ptr(),
            nodes.len(),
            edges.as_ptr(),
            offsets,
            edges.len(),
            order.as_mut_ptr(),
        );
    }
    order.into_iter().map(|node| node as usize).collect()
}
