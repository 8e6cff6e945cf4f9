//! A planner that sorts the files whose bounds on a column overlap, so that a query on that column
//! can skip most of them. It looks at bounds, not sizes: files of a perfect size may all overlap.

use maintd::{Column, Error, FieldStats, Group, OptionSpec, OptionType, Plan, PlanRequest, Result};
use maintd::{Scope, Skip, SortField, SortOrder, Strategy, Unit, UnitKind};

maintd::export!(Strategy {
    name: "overlap",
    version: "1",
    help: "Sorts files whose bounds on a column overlap.",
    options: vec![
        OptionSpec::new("column", OptionType::Columns, "", "To sort by. By default the table's sort order."),
        OptionSpec::new("min-depth", OptionType::Int, "4", "Files that must cover one value before they are sorted."),
    ],
    columns: vec![Column::Bounds],
    scope: Scope::Partition,
    plan: Some(plan),
    ..Strategy::default()
});

/// A file's bounds. The upper one counts as exclusive, since neighbours in a sorted run may share it.
struct Span<'a> {
    file: usize,
    lower: &'a [u8],
    upper: &'a [u8],
}

fn plan(request: &PlanRequest) -> Result<Plan> {
    let min_depth = match request.settings.int("min-depth") {
        n if n < 2 => return Err(Error::BadOption(format!("min-depth is {n} but must be at least 2"))),
        _ if request.full => 2,
        n => n.try_into().unwrap_or(usize::MAX),
    };
    let skip_all =
        |code, reason| Plan { skipped: vec![Skip::new(code, reason, 0..request.files.len())], ..Plan::default() };
    if !request.can_sort {
        return Ok(skip_all("cannot_sort", "maintd cannot sort this table"));
    }
    let Some(order) = sort_order(request)? else {
        return Ok(skip_all(
            "no_column",
            "the table has no sort order that starts with a plain column; set the option column",
        ));
    };
    let Some(stats) = request.files.stats_of(order.fields[0].field_id) else {
        return Ok(skip_all("no_bounds", "the column has no bounds"));
    };
    let mut plan = Plan::default();
    let mut shallow =
        Skip::new("little_overlap", format!("fewer than {min_depth} files cover any of their values"), []);
    let mut unknown = Skip::new("no_bounds", "the column has no bounds", []);
    for unit in request.units.iter().filter(|unit| unit.kind == UnitKind::Unordered) {
        let spans = spans(unit, stats, &mut unknown.files);
        let crowded = crowded_values(&spans, min_depth);
        let (deep, rest): (Vec<_>, Vec<_>) = spans.iter().partition(|span| {
            let next = crowded.partition_point(|&value| value < span.lower);
            crowded.get(next).is_some_and(|&value| value < span.upper)
        });
        shallow.files.extend(rest.iter().map(|span| span.file));
        for files in clusters(&deep) {
            let reason = format!("{} files overlap, at least {min_depth} deep", files.len());
            plan.groups.push(Group { sort: Some(order.clone()), ..Group::new(files, reason) });
        }
    }
    plan.skipped = vec![shallow, unknown];
    Ok(plan)
}

fn sort_order(request: &PlanRequest) -> Result<Option<SortOrder>> {
    // Files sorted by a transform, such as a bucket, would still overlap on its source.
    let starts_plainly =
        |order: &SortOrder| !order.zorder && order.fields.first().is_some_and(|f| f.transform.is_empty());
    let own = request.sort_order.clone().filter(starts_plainly);
    match request.settings.field_ids("column")[..] {
        [] => Ok(own),
        [id] if own.as_ref().is_some_and(|order| order.fields[0].field_id == id) => Ok(own),
        [field_id] => {
            Ok(Some(SortOrder { fields: vec![SortField { field_id, ..SortField::default() }], ..SortOrder::default() }))
        }
        _ => Err(Error::BadOption("column must name one column".into())),
    }
}

/// Returns the spans by their lower bounds, and adds the files that have none to `unknown`.
fn spans<'a>(unit: &Unit, stats: &'a FieldStats, unknown: &mut Vec<usize>) -> Vec<Span<'a>> {
    let mut spans = Vec::new();
    for file in unit.files() {
        match (stats.lower.at(file), stats.upper.at(file)) {
            (Some(lower), Some(upper)) => spans.push(Span { file, lower, upper: upper.max(lower) }),
            _ => unknown.push(file),
        }
    }
    spans.sort_by_key(|span| span.lower);
    spans
}

/// Returns, in order, the lower bounds that at least `min_depth` spans cover.
fn crowded_values<'a>(spans: &[Span<'a>], min_depth: usize) -> Vec<&'a [u8]> {
    let mut uppers: Vec<_> = spans.iter().map(|span| span.upper).collect();
    uppers.sort_unstable();
    let depth =
        |value| spans.partition_point(|span| span.lower <= value) - uppers.partition_point(|&upper| upper <= value);
    spans.iter().map(|span| span.lower).filter(|&value| depth(value) >= min_depth).collect()
}

/// Joins spans that overlap, directly or through others. Sorting each cluster leaves its values in
/// one file where they were in one or more, so a second run finds nothing.
fn clusters(spans: &[&Span]) -> Vec<Vec<usize>> {
    let mut clusters: Vec<Vec<usize>> = Vec::new();
    let mut end: &[u8] = &[];
    for span in spans {
        match clusters.last_mut() {
            Some(cluster) if span.lower < end => cluster.push(span.file),
            _ => clusters.push(vec![span.file]),
        }
        end = end.max(span.upper);
    }
    clusters
}

#[cfg(test)]
mod tests {
    use maintd::{Files, value::encode_int};

    use super::*;

    fn groups(bounds: &[(i64, i64)]) -> Vec<Vec<usize>> {
        let stats = FieldStats {
            field_id: 7,
            lower: bounds.iter().map(|b| Some(encode_int(b.0))).collect(),
            upper: bounds.iter().map(|b| Some(encode_int(b.1))).collect(),
            ..FieldStats::default()
        };
        let request = PlanRequest {
            settings: [("column", "7"), ("min-depth", "3")].into(),
            can_sort: true,
            units: vec![Unit { count: bounds.len(), ..Unit::default() }],
            files: Files { size: vec![1; bounds.len()], stats: vec![stats], ..Files::default() },
            ..PlanRequest::default()
        };
        let groups = plan(&request).unwrap().groups;
        assert!(groups.iter().all(|group| group.sort.as_ref().unwrap().fields[0].field_id == 7));
        groups.into_iter().map(|group| group.files).collect()
    }

    #[test]
    fn each_deep_cluster_is_a_group() {
        let bounds = [(-9, 5), (100, 110), (0, 9), (101, 111), (1, 3), (102, 112), (50, 60)];
        assert_eq!(groups(&bounds), [[0, 2, 4], [1, 3, 5]]);
    }

    #[test]
    fn a_shallow_chain_is_left_out_of_the_cluster_that_it_touches() {
        assert_eq!(groups(&[(0, 10), (0, 5), (0, 5), (9, 20), (19, 30)]), [[0, 1, 2]]);
    }

    #[test]
    fn a_sorted_run_with_repeated_values_is_left_alone() {
        assert!(groups(&[(0, 5), (5, 5), (5, 5), (5, 5), (5, 9)]).is_empty());
    }
}
