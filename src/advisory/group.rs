//! Which records form one advisory. Only aliases link records, and two CVE ids are never fused.
//!
//! 1. A record whose id is a CVE belongs to that CVE.
//! 2. Any other id belongs to each CVE that its own record names. If GitHub's own record of a GHSA
//!    id is held, the CVEs that OSV's copy names are ignored.
//! 3. The other ids form components by their links to one another. A component belongs to the CVEs
//!    of the ids it touches; with none, it is named by its smallest GHSA id, else its smallest id.

use foldhash::{HashMap, HashMapExt};
use rayon::slice::ParallelSliceMut;

use super::{Source, id};

type Node = u32;

/// Every id that a current record has or names, and the links between them.
#[derive(Debug)]
pub struct Graph<'a> {
    nodes: HashMap<&'a str, Node>,
    names: Vec<&'a str>,
    is_cve: Vec<bool>,
    has_record: Vec<bool>,
    records: Vec<(Node, Source)>,
    /// From a record, by its index, to an id that it names.
    links: Vec<(u32, Node)>,
}

/// A record or a bare id, and one advisory that it belongs to.
#[derive(Clone, Copy, Debug)]
pub struct Membership<'a> {
    pub canonical_id: &'a str,
    pub id: &'a str,
    /// The index of the record, in the order added. `None` for an id that has no record.
    pub record: Option<u32>,
    /// Whether it belongs to other advisories too.
    pub is_bundle: bool,
}

/// The part of the graph that some ids are connected to.
#[derive(Debug)]
pub struct Regrouped<'a> {
    /// Every id in it, so every advisory that may have changed.
    pub ids: Vec<&'a str>,
    /// Sorted by advisory, then id.
    pub memberships: Vec<Membership<'a>>,
}

struct UnionFind(Vec<Node>);

impl UnionFind {
    fn new(size: usize) -> Self {
        Self((0..size as Node).collect())
    }

    fn root(&mut self, mut node: Node) -> Node {
        while self.0[node as usize] != node {
            self.0[node as usize] = self.0[self.0[node as usize] as usize];
            node = self.0[node as usize];
        }
        node
    }

    /// Joins two sets under whichever root `prefers` to the other.
    fn join(&mut self, a: Node, b: Node, prefers: impl Fn(Node, Node) -> bool) {
        let (a, b) = (self.root(a), self.root(b));
        let (kept, joined) = if prefers(a, b) { (a, b) } else { (b, a) };
        self.0[joined as usize] = kept;
    }
}

/// Several nodes for each node.
struct Lists {
    starts: Vec<u32>,
    items: Vec<Node>,
}

impl Lists {
    fn new(size: usize, mut pairs: Vec<(Node, Node)>) -> Self {
        pairs.par_sort_unstable();
        pairs.dedup();
        let mut starts = vec![0; size + 1];
        pairs.iter().for_each(|(owner, _)| starts[*owner as usize + 1] += 1);
        (0..size).for_each(|node| starts[node + 1] += starts[node]);
        Self { starts, items: pairs.into_iter().map(|(_, item)| item).collect() }
    }

    fn of(&self, node: Node) -> &[Node] {
        &self.items[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }
}

impl<'a> Graph<'a> {
    pub fn with_capacity(records: usize) -> Self {
        Self {
            nodes: HashMap::with_capacity(records + records / 3),
            names: Vec::with_capacity(records),
            is_cve: Vec::with_capacity(records),
            has_record: Vec::with_capacity(records),
            records: Vec::with_capacity(records),
            links: Vec::with_capacity(records),
        }
    }

    fn node(&mut self, name: &'a str) -> Node {
        *self.nodes.entry(name).or_insert_with(|| {
            self.names.push(name);
            self.is_cve.push(id::is_cve(name));
            self.has_record.push(false);
            self.names.len() as Node - 1
        })
    }

    pub fn add(&mut self, source: Source, id: &'a str, aliases: impl Iterator<Item = &'a str>) {
        let (record, own) = (self.records.len() as u32, self.node(id));
        self.records.push((own, source));
        self.has_record[own as usize] = true;
        for alias in aliases {
            let other = self.node(alias);
            self.links.push((record, other));
        }
    }

    /// Groups everything that is connected to the records at these indexes, or to these ids.
    pub fn regroup<'b>(
        &self,
        records: impl Iterator<Item = u32>,
        ids: impl Iterator<Item = &'b str>,
    ) -> Regrouped<'a> {
        let seeds = records.map(|record| self.records[record as usize].0);
        let is_touched = self.connected(seeds.chain(ids.filter_map(|id| self.nodes.get(id).copied())));
        let touched = || (0..self.names.len() as Node).filter(|node| is_touched[*node as usize]);
        let advisories = self.advisories(&is_touched);

        let name = |node: Node| self.names[node as usize];
        let records = (0..).zip(&self.records).map(|(record, (node, _))| (*node, Some(record)));
        let bare = touched().filter(|node| !self.has_record[*node as usize]).map(|node| (node, None));
        let mut memberships = Vec::new();
        for (node, record) in records.filter(|(node, _)| is_touched[*node as usize]).chain(bare) {
            let own = advisories.of(node);
            let (id, is_bundle) = (name(node), own.len() > 1);
            memberships.extend(own.iter().map(|of| Membership {
                canonical_id: name(*of),
                id,
                record,
                is_bundle,
            }));
        }
        // Most ids differ within 16 bytes, which compare as one number with no pointer to follow.
        let start = |id: &str| {
            id.bytes().chain([0; 16]).take(16).fold(0, |start, byte| start << 8 | u128::from(byte))
        };
        let mut order: Vec<(u128, usize)> =
            memberships.iter().map(|one| start(one.canonical_id)).zip(0..).collect();
        let whole = |index: usize| (memberships[index].canonical_id, memberships[index].id);
        order.par_sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| whole(a.1).cmp(&whole(b.1))));
        Regrouped {
            ids: touched().map(name).collect(),
            memberships: order.iter().map(|one| memberships[one.1]).collect(),
        }
    }

    fn connected(&self, seeds: impl Iterator<Item = Node>) -> Vec<bool> {
        let mut sets = UnionFind::new(self.names.len());
        self.links
            .iter()
            .for_each(|(record, other)| sets.join(self.records[*record as usize].0, *other, |a, b| a < b));
        let mut is_seeded = vec![false; self.names.len()];
        seeds.for_each(|seed| is_seeded[sets.root(seed) as usize] = true);
        (0..self.names.len() as Node).map(|node| is_seeded[sets.root(node) as usize]).collect()
    }

    /// The links that count, between ids that are touched.
    fn links_within(&self, is_touched: &[bool]) -> Vec<(Node, Node)> {
        let mut has_ghsa = vec![false; self.names.len()];
        self.records.iter().for_each(|(node, source)| has_ghsa[*node as usize] |= *source == Source::Ghsa);
        let links = self.links.iter().filter(|(_, other)| is_touched[*other as usize]).filter_map(
            |(record, other)| {
                let (own, source) = self.records[*record as usize];
                let is_overruled =
                    has_ghsa[own as usize] && source != Source::Ghsa && self.is_cve[*other as usize];
                (!is_overruled).then_some((own, *other))
            },
        );
        links.collect()
    }

    /// The advisories of each touched id.
    fn advisories(&self, is_touched: &[bool]) -> Lists {
        let size = self.names.len();
        let touched = || (0..size as Node).filter(|node| is_touched[*node as usize]);
        let is_cve = |node: Node| self.is_cve[node as usize];
        let links = self.links_within(is_touched);

        let mut pairs: Vec<_> = touched().filter(|node| is_cve(*node)).map(|cve| (cve, cve)).collect();
        pairs.extend(links.iter().filter(|(own, other)| !is_cve(*own) && is_cve(*other)));
        let anchors = Lists::new(size, pairs.clone());
        let is_loose = |node: Node| anchors.of(node).is_empty();

        let mut components = UnionFind::new(size);
        let naming = |node: Node| (!id::is_ghsa(self.names[node as usize]), self.names[node as usize]);
        for (a, b) in links.iter().filter(|(a, b)| is_loose(*a) && is_loose(*b)) {
            components.join(*a, *b, |a, b| naming(a) < naming(b));
        }
        let both_ways = links.iter().flat_map(|(a, b)| [(*a, *b), (*b, *a)]);
        let touches = both_ways.filter(|(loose, other)| is_loose(*loose) && !is_loose(*other));
        let touches =
            Lists::new(size, touches.map(|(loose, other)| (components.root(loose), other)).collect());
        let reached = touched().flat_map(|root| touches.of(root).iter().map(move |other| (root, *other)));
        let reached = reached.flat_map(|(root, other)| anchors.of(other).iter().map(move |cve| (root, *cve)));
        let reached = Lists::new(size, reached.collect());

        for node in touched().filter(|node| is_loose(*node)) {
            let root = components.root(node);
            match reached.of(root) {
                [] => pairs.push((node, root)),
                // A bare id in a bundle is some one of its advisories, so none can claim it.
                [_, _, ..] if !self.has_record[node as usize] => {}
                cves => pairs.extend(cves.iter().map(|cve| (node, *cve))),
            }
        }
        Lists::new(size, pairs)
    }
}
