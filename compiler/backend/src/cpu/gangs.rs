//! From the function of a work-item to those of gangs: along which dimension, how wide, and the
//! vectorization itself.

use trefoil_llvm::{Function, Module};
use trefoil_passes::{Context, Optimization, Pass, Result, kernel};
use trefoil_vectorizer::analysis::Analysis;
use trefoil_vectorizer::cost::dimension;
use trefoil_vectorizer::cost::width::{self, Constraints};
use trefoil_vectorizer::transform::{self, Vectorizer, nontemporal};
use trefoil_vectorizer::work_item::WorkItem;

use super::properties::*;
use super::{cost_model, has_tunable_lanes, mapping, native_width, target, work_items};

pub const INTERCHANGE: Pass = Pass::optional(
    "interchange",
    "Runs lanes along the dimension that suits memory best",
    interchange,
)
.with(&[COLUMN_TILES, ROW_TILES]);

pub const CHOOSE_WIDTHS: Pass =
    Pass::required("choose-widths", "Copies each entry for each width that pays", choose_widths)
        .with(&width::OPTIMIZATIONS);

pub const VECTORIZE: Pass =
    Pass::required("vectorize", "Runs the work-items of a gang in SIMD lanes", vectorize)
        .with(&transform::OPTIMIZATIONS);

const COLUMN_TILES: Optimization = Optimization {
    name: "column-tiles",
    summary: "Has the driver re-tile a kernel that walks down columns into narrow groups",
};

const ROW_TILES: Optimization = Optimization {
    name: "row-tiles",
    summary: "Has the driver re-tile a kernel that only streams along rows into whole rows",
};

const CLEAN_UP: &str = "early-cse,simplifycfg,jump-threading,instsimplify,adce,simplifycfg";

fn interchange(module: &Module, cx: &Context<'_>) -> Result {
    let may_change =
        |item: &WorkItem| has_tunable_lanes(*item, cx) && !USES_SUB_GROUPS.get(item.function);
    for item in work_items(module).filter(may_change) {
        let function = item.function;
        let long = mapping::long_dimensions(item, cx);
        let choice = dimension::choose(item, native_width(function, cx), long, cost_model(cx), cx);
        let is_retiled = !OBSERVES_GROUPS.get(function);
        if choice.walks_columns && is_retiled && cx.applies(&COLUMN_TILES, function) {
            WALKS_COLUMNS.set(function, true);
        } else if choice.walks_rows && is_retiled && cx.applies(&ROW_TILES, function) {
            WALKS_ROWS.set(function, true);
        }
        if choice.dimension != 0 {
            item.interchange(choice.dimension);
            DIMENSION.set(function, choice.dimension);
            cx.remark(function, &format!("lanes run along dimension {}", choice.dimension));
        }
    }
    Ok(())
}

fn choose_widths(module: &Module, cx: &Context<'_>) -> Result {
    let (mut spares, items): (Vec<_>, Vec<_>) =
        work_items(module).partition(|item| IS_SET_ASIDE.get(item.function));
    for item in items {
        let (general, native_width) = (item.function, native_width(item.function, cx));
        set_width(general, native_width, false);
        if !has_tunable_lanes(item, cx) {
            continue;
        }
        let shape = cx.settings.specialization.shape;
        let rows = shape.map(|it| it.rows(OBSERVES_GROUPS.get(general)));
        let rows_in_gang = ROWS.get(general).max(1);
        let constraints = Constraints {
            row: rows.map(|rows| rows[DIMENSION.get(general)]),
            has_aligned_pitch: shape.is_some_and(|it| it.has_aligned_pitch),
            native_width,
            is_coarsened: rows_in_gang > 1,
            is_fixed: target(cx).width.is_some(),
            uses_sub_groups: USES_SUB_GROUPS.get(general),
            cooperates: COOPERATES.get(general),
            observes_groups: OBSERVES_GROUPS.get(general),
            required_row: kernel::REQUIRED_SIZE.get(general).get(DIMENSION.get(general)).copied(),
        };
        let widths = cost_model(cx).widths(item, &constraints, cx);
        let for_any = widths.general.map(|width| format!("{width} for any gang, "));
        cx.remark(
            general,
            &format!("{}{:?} for full ones", for_any.unwrap_or_default(), widths.full),
        );
        let stores = nontemporal::find(item, &Analysis::of_work_item(item, native_width, cx), cx);
        NON_TEMPORAL_BYTES.set(
            general,
            stores.into_iter().map(nontemporal::size).sum::<u64>() as u32 / rows_in_gang,
        );
        DEPENDS_ON_PITCH.set(general, widths.depend_on_pitch);
        IS_AUTOTUNED.set(general, widths.is_autotuned);
        let all = widths.general.map(|width| (width, false)).into_iter();
        let all = all.chain(widths.full.into_iter().map(|width| (width, true)));
        for (index, (width, is_full)) in all.enumerate() {
            set_width(if index == 0 { general } else { general.duplicate() }, width, is_full);
        }
        if widths.is_autotuned || widths.may_stand_in && cx.applies(&mapping::SCALAR_CODE, general)
        {
            let entry = kernel::ENTRY.get(general);
            let spare = spares.extract_if(.., |it| kernel::ENTRY.get(it.function) == entry).next();
            let scalar = spare.map_or_else(|| general.duplicate(), |spare| spare.function);
            set_width(scalar, 1, true);
            IS_SCALAR.set(scalar, true);
        }
    }
    spares.into_iter().for_each(|spare| spare.function.erase());
    Ok(())
}

/// Keeps a copy of an entry for its scalar code, before a change that only lanes gain from.
pub fn set_scalar_code_aside(function: Function) {
    let spare = function.duplicate();
    IS_SCALAR.set(spare, true);
    IS_SET_ASIDE.set(spare, true);
}

fn set_width(function: Function, width: u32, is_full: bool) {
    WIDTH.set(function, width);
    IS_FULL.set(function, is_full || width == 1);
}

fn vectorize(module: &Module, cx: &Context<'_>) -> Result {
    let vectorizer = Vectorizer::new(module, cx, cost_model(cx).processor);
    for item in work_items(module).filter(|item| WIDTH.get(item.function) > 1) {
        let (width, is_full) = (WIDTH.get(item.function), IS_FULL.get(item.function));
        // Only at a loop's exit phi does the analysis see that lanes have left at different times.
        cx.optimizer.run_on(item.function, "lcssa")?;
        let gang = vectorizer.vectorize(item, width, is_full).function;
        item.function.give_way_to(gang);
        cx.optimizer.promote_and_run_on(gang, CLEAN_UP)?;
    }
    let subroutines = vectorizer.into_subroutines();
    subroutines.into_iter().try_for_each(|each| cx.optimizer.promote_and_run_on(each, CLEAN_UP))
}
