//! A planner that merges a partition once, after its writers have moved on, so that no row is
//! rewritten twice. It uses only Extism's stock PDK and JSON, as a plugin in any language can.

use extism_pdk::{FnResult, Json, plugin_fn};
use serde_json::{Value, json};

#[plugin_fn]
pub fn maintd_describe() -> FnResult<Json<Value>> {
    Ok(Json(json!({
        "abi": 1, "name": "settled", "kinds": ["planner"], "encoding": "json", "scope": "partition",
        "help": "Merges a partition once nothing has been written to it for a while.",
        "columns": ["created_ms"],
        "options": [{"name": "quiet-for", "type": "duration", "default": "6h", "help": "Age of the newest file."}],
    })))
}

#[plugin_fn]
pub fn maintd_plan_compaction_v1(Json(request): Json<Value>) -> FnResult<Json<Value>> {
    let number = |value: &Value| value.as_i64().unwrap_or_default();
    let option = |name| request["options"][name].as_str().or(request["defaults"][name].as_str());
    let quiet_since = number(&request["now_ms"]) - option("quiet-for").unwrap_or_default().parse::<i64>()?;

    let (mut groups, mut busy) = (Vec::new(), Vec::new());
    for unit in request["units"].as_array().into_iter().flatten() {
        let (first, count) = (number(&unit["first"]), number(&unit["count"]));
        let indexes: Vec<i64> = (first..first + count).collect();
        let files = || indexes.iter().map(|&index| &request["files"][index as usize]);
        let bytes: i64 = files().map(|file| number(&file["size"])).sum();
        if count < 2 || bytes / count >= number(&request["target_file_size"]) / 2 {
            continue;
        }
        // A file of unknown age may be new.
        if files().all(|file| file["created_ms"].as_i64().is_some_and(|created| created <= quiet_since)) {
            groups.push(json!({"files": indexes, "reason": "its writers have moved on"}));
        } else {
            busy.extend(indexes);
        }
    }
    let skipped = json!([{"code": "not_settled", "reason": "a file is new, or of unknown age", "files": busy}]);
    Ok(Json(json!({"groups": groups, "skipped": skipped})))
}
