use super::scan::Reader;
use super::{Fact, Need, NodeFacts};
use crate::model::{Error, Node, NodeStatus, Result, Text};
use crate::proxmox::client::{Client, Path, TaskQuery};
use crate::proxmox::wire::health::{Repositories, Subscription};
use crate::proxmox::wire::host::Unit;

pub fn unread(why: &str) -> NodeFacts {
    NodeFacts {
        is_unread: true,
        running: Fact::missing(why),
        recent: Fact::missing(why),
        backup_tasks: Fact::missing(why),
        clock: Fact::missing(why),
        storage: Fact::missing(why),
        bridges: Fact::missing(why),
        thin_pools: Fact::missing(why),
        replication: Fact::missing(why),
        unusable_repositories: Fact::missing(why),
        certificates: Fact::missing(why),
        statistics_daemon: Fact::missing(why),
    }
}

pub async fn read(reader: &Reader<'_>, node: &Node, has_thin_pools: bool) -> NodeFacts {
    let (client, name) = (reader.client, &node.name);
    let (path, acl) = (|parts| Path::node(name).then(parts), format!("/nodes/{}", name.raw()));
    let thin_pools = async {
        match has_thin_pools {
            true => reader.read_with(Need::ThinPools, "/", "Sys.Audit", client.list(path("disks/lvmthin"))).await,
            false => Ok(Vec::new()).into(),
        }
    };
    let statistics_daemon = async {
        match node.status {
            NodeStatus::Unknown => {
                reader.read_with(Need::Services, &acl, "Sys.Audit", statistics_daemon(client, name)).await
            }
            _ => Fact::default(),
        }
    };
    let (
        running,
        recent,
        backup_tasks,
        storage,
        bridges,
        thin_pools,
        replication,
        unusable_repositories,
        certificates,
        statistics_daemon,
    ) = tokio::join!(
        reader.read(Need::Tasks, client.node_tasks(name, TaskQuery::Running)),
        reader.read(Need::Tasks, client.node_tasks(name, TaskQuery::Newest(500))),
        reader.read_with(Need::Backups, &acl, "Sys.Audit", client.node_tasks(name, TaskQuery::Backups)),
        reader.read(Need::StorageState, client.list(path("storage"))),
        reader.read(Need::Bridges, client.bridge_names(name)),
        thin_pools,
        reader.read(Need::Replication, client.list(path("replication"))),
        reader.read_with(Need::Repositories, &acl, "Sys.Audit", unusable_repositories(client, name)),
        reader.read(Need::Certificates, client.list(path("certificates/info"))),
        statistics_daemon,
    );
    NodeFacts {
        running,
        recent,
        backup_tasks,
        storage,
        bridges,
        thin_pools,
        replication,
        unusable_repositories,
        certificates,
        statistics_daemon,
        ..NodeFacts::default()
    }
}

async fn unusable_repositories(client: &Client, node: &Text) -> Result<Vec<Text>> {
    let files = client.get::<Repositories>(Path::node(node).then("apt/repositories")).await?.enterprise_files();
    let is_subscribed = async {
        Ok::<_, Error>(
            client
                .get::<Subscription>(Path::node(node).then("subscription"))
                .await?
                .status
                .raw()
                .eq_ignore_ascii_case("active"),
        )
    };
    Ok(if files.is_empty() || is_subscribed.await? { Vec::new() } else { files })
}

async fn statistics_daemon(client: &Client, node: &Text) -> Result<Text> {
    let services: Vec<Unit> = client.list(Path::node(node).then("services")).await?;
    services
        .into_iter()
        .find(|service| service.name.raw() == "pvestatd")
        .and_then(|service| service.state.0)
        .ok_or_else(|| Error::failed("it is not listed"))
}
