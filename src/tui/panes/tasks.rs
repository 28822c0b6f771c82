use super::inventory_table::{Cell, Column, Table, TableInfo};
use crate::model::{Task, between};
use crate::tui::prelude::*;
use crate::tui::table::{ColumnHead, SortKey, Width};
use crate::tui::text::states::{task_duration, task_state};
use crate::tui::widgets::{progress, width};

const INFO: TableInfo = TableInfo {
    title: "Tasks",
    rows: RowKind::Tasks,
    headed: true,
    sorted_by: "STARTED",
    when_empty: |inventory| match &inventory.tasks {
        Ok(_) => "No recent tasks. Those that you start appear here.".into(),
        Err(why) => format!("The tasks cannot be read: {why}. Each refresh tries again."),
    },
};

const STARTED: Column<Task> = Column::new(
    ColumnHead { descending: true, ..ColumnHead::text("STARTED", Width::Fixed(12), 1) },
    |task, _| SortKey::Number(task.started.as_second().max(0) as u64),
    |task, cell| cell.muted(cell.world.clock(task.started)),
);

const TITLE: Column<Task> = Column::new(
    ColumnHead::text("TASK", Width::Fit(22), 0),
    |task, _| SortKey::Text(&task.title),
    |task, _| task.title.clone().into(),
);

const NODE: Column<Task> =
    Column::plain(ColumnHead::text("NODE", Width::Fit(8), 3), |task, _| SortKey::text(Some(&task.node)));

const USER: Column<Task> = Column::new(
    ColumnHead::text("USER", Width::Fit(16), 4),
    |task, _| SortKey::text(Some(&task.user)),
    |task, cell| cell.muted(task.user.to_string()),
);

const TOOK: Column<Task> = Column::new(
    ColumnHead::figure("TOOK", Width::Fixed(4), 2),
    |task, _| SortKey::number(task.ended.map(|ended| between(task.started, ended).as_secs())),
    |task, cell| cell.value(task_duration(task, cell.world)),
);

const STATUS: Column<Task> = Column::new(
    ColumnHead::text("STATUS", Width::Fill(18), 0),
    |task: &Task, _| SortKey::Text(task.state.word()),
    status,
)
.measured(|task| if task.is_running() { 18 } else { 2 + width(&task.state.to_string()) });

pub const TASKS: Table<Task> = Table {
    info: INFO,
    items: |inventory| inventory.seen_tasks(),
    keep: |_, _| true,
    subject: |task| Subject::Task(task),
    columns: &[Column::source(), STARTED, TITLE, NODE, USER, TOOK, STATUS],
};

/// It has half the screen's width, and must still show how each task ended.
pub const TASKS_IN_BRIEF: Table<Task> = Table {
    info: TableInfo { headed: false, ..INFO },
    columns: &[
        Column::source(),
        STARTED.drawn(Width::Fixed(4), |task, cell| cell.muted(cell.world.age(task.started))),
        TITLE.narrowed(Width::Fit(16)),
        NODE,
        STATUS.narrowed(Width::Fill(12)),
    ],
    ..TASKS
};

fn status(task: &Task, cell: &Cell) -> Line<'static> {
    match cell.world.jobs.fraction_of(&task.id).filter(|_| task.is_running()) {
        Some(fraction) => progress(fraction, 10, cell.theme).into(),
        None => task_state(&task.state, cell.theme).into(),
    }
}
