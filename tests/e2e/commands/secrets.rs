use std::os::unix::fs::PermissionsExt;

use pvedeck::sim::Fault;

use crate::support::{Lab, Pvedeck, wait_until};

/// Saves a profile whose secret comes from `source`, and returns that secret.
fn profile(lab: &Lab, source: &str) -> String {
    let (url, pin, token) = (lab.sim.url(), lab.sim.fingerprint(), lab.sim.admin_token());
    let (id, secret) = token.split_once('=').unwrap();
    let config = format!("[profiles.lab]\nurl = '{url}'\nfingerprint = '{pin}'\ntoken = '{id}'\n{source}\n");
    lab.file(".config/pvedeck/config.toml", config);
    secret.into()
}

/// The log, the journal, and all else that was kept.
fn stored(lab: &Lab) -> String {
    let mut unread = vec![lab.home.path().join(".local/state/pvedeck")];
    let mut text = String::new();
    while let Some(path) = unread.pop() {
        match std::fs::read_dir(&path) {
            Ok(entries) => unread.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => text += &std::fs::read_to_string(path).unwrap(),
        }
    }
    text
}

#[test]
fn a_secret_comes_from_a_variable() {
    let lab = Lab::new();
    let secret = profile(&lab, "secret_env = 'LAB_SECRET'");
    lab.unconfigured("list nodes").env("LAB_SECRET", secret).run().exits(0);
    lab.unconfigured("list nodes").env("LAB_SECRET", lab.sim.admin_token()).run().exits(0);
    lab.unconfigured("list nodes").run().exits(2).says("the variable that secret_env names is not set");
}

#[test]
fn a_secret_comes_from_the_first_line_of_a_command() {
    let lab = Lab::new();
    let secret = profile(&lab, "secret_command = \"vault 'the lab'\"");
    lab.unconfigured("list nodes").run().exits(2).says("secret_command names cannot be run");
    lab.file("bin/vault", format!("#!/bin/sh\n[ \"$1\" = 'the lab' ] && printf '{secret}\\nnote: x\\n'"));
    lab.unconfigured("list nodes").run().exits(0);
    lab.file("bin/vault", format!("#!/bin/sh\necho {secret}; exit 7"));
    lab.unconfigured("list nodes").run().exits(2).says("failed with exit status: 7").never_says(&secret);
}

#[test]
fn a_secret_comes_from_a_file_that_only_its_owner_can_read() {
    let lab = Lab::new();
    let secret = profile(&lab, "secret_file = '~/token'");
    for saved in [format!("\u{feff}{secret}\r\n"), format!("\n {secret} \n\n"), lab.sim.admin_token()] {
        lab.file("token", saved);
        lab.unconfigured("list nodes").run().exits(0);
    }
    std::fs::set_permissions(lab.file("token", &secret), PermissionsExt::from_mode(0o640)).unwrap();
    lab.unconfigured("list nodes").run().exits(2).says("has mode 0640").says("chmod 600");
}

#[test]
fn a_secret_in_the_wrong_place_is_not_repeated() {
    let lab = Lab::new();
    let misplaced = [
        "secret_env = 'a1b2-hunter2'",
        "secret_env = 'hunter2'",
        "secret = 'hunter2'",
        "secret_file = hunter2",
        "secret_file = 'hunter2'",
        "secret_file = 'ops@pve!deck=hunter2/x'",
        "secret_command = 'hunter2'",
        "secret_command = 'hunter2 x'",
        "secret_file = 73519",
        "insecure = 'hunter2'",
        "ssh_hosts = \"hunter2, expected x\"",
    ];
    for source in misplaced {
        profile(&lab, source);
        lab.unconfigured("list nodes").run().exits(2).never_says("hunter2").never_says("73519");
    }
    assert!(!stored(&lab).contains("hunter2"));
    profile(&lab, "");
    let as_user = lab.pvedeck("list nodes").without("PVEDECK_TOKEN").env("PVEDECK_USER", "ops@pve!deck=hunter2");
    as_user.env("PVEDECK_PASSWORD", "x").run().exits(2).says("a token").never_says("hunter2");
    lab.file("user.toml", format!("[profiles.lab]\nurl = '{}'\nuser = 'ops@pve!deck=hunter2'", lab.sim.url()));
    lab.unconfigured("list nodes --config user.toml").run().exits(2).says("line 3").never_says("hunter2");
}

#[test]
fn no_secret_reaches_the_output_errors_help_the_log_or_the_journal() {
    let lab = Lab::new();
    let (login, token) = (lab.sim.password_user(), lab.sim.admin_token());
    let with_password = |run: Pvedeck| {
        run.without("PVEDECK_TOKEN").env("PVEDECK_USER", &login.user).env("PVEDECK_PASSWORD", &login.password)
    };
    let runs = [lab.with_root("unlock 133 --yes -o json"), with_password(lab.pvedeck("start 101 --yes"))];
    let mut seen: String = runs.map(|run| run.env("PVEDECK_LOG", "trace").run().exits(0).all()).concat();
    let wrong_pin = format!("list nodes --fingerprint {}", "00".repeat(32));
    for (arguments, code) in [("--help", 0), ("login --help", 0), ("history", 0), ("show 999", 2), (&wrong_pin, 3)] {
        seen += &lab.with_root(arguments).env("PVEDECK_LOG", "trace").run().exits(code).all();
    }
    for fault in [Fault::CutAnswers, Fault::ErrorPage] {
        lab.sim.inject(fault.clone());
        for run in [lab.with_root("doctor"), with_password(lab.pvedeck("doctor"))] {
            seen += &run.env("PVEDECK_LOG", "trace").run().exits(3).all();
        }
        lab.sim.heal(fault);
    }
    seen += &stored(&lab);
    assert!(seen.contains("ticket"), "the log should name the calls:\n{seen}");
    for secret in [token.split_once('=').unwrap().1, &login.password, &lab.sim.root_password(), "PVE:"] {
        assert!(!seen.contains(secret), "{secret} is in:\n{seen}");
    }
}

#[test]
fn the_variables_of_both_terraform_providers_work() {
    let lab = Lab::new();
    let (url, token, login) = (lab.sim.url(), lab.sim.admin_token(), lab.sim.password_user());
    let (id, secret) = token.split_once('=').unwrap();
    let bpg = || lab.unconfigured("list nodes").env("PROXMOX_VE_ENDPOINT", format!("{url}/"));
    bpg().env("PROXMOX_VE_API_TOKEN", &token).run().exits(3).says("not trusted");
    let bpg = || bpg().env("PROXMOX_VE_INSECURE", "True");
    bpg().env("PROXMOX_VE_API_TOKEN", &token).run().exits(0);
    bpg().env("PROXMOX_VE_USERNAME", &login.user).env("PROXMOX_VE_PASSWORD", &login.password).run().exits(0);
    let telmate = lab.unconfigured("list nodes").env("PM_API_URL", format!("{url}/api2/json"));
    telmate.env("PM_API_TOKEN_ID", id).env("PM_API_TOKEN_SECRET", secret).env("PM_TLS_INSECURE", 1).run().exits(0);
}

#[test]
fn a_login_goes_only_to_the_address_that_it_came_with() {
    let (lab, other) = (Lab::new(), Lab::new());
    let elsewhere = |name| lab.unconfigured("list nodes --insecure").env(name, other.sim.url());
    elsewhere("PROXMOX_VE_ENDPOINT").env("PVEDECK_TOKEN", lab.sim.admin_token()).run().exits(2);
    elsewhere("PVEDECK_URL").env("PROXMOX_VE_API_TOKEN", lab.sim.admin_token()).run().exits(2);
    lab.save_profile("");
    elsewhere("PVEDECK_URL").run().exits(2).says("no login for it");
    elsewhere("PROXMOX_VE_ENDPOINT").env("PROXMOX_VE_API_TOKEN", lab.sim.admin_token()).run().exits(0);
    assert_eq!(other.sim.requests(), []);
}

#[test]
fn a_password_in_a_url_is_never_repeated() {
    let lab = Lab::new();
    for password in ["hunter2/x", "12/hunter2", "hunter2#x", "x?hunter2", "x@hunter2"] {
        let url = format!("http://ops:{password}@127.0.0.1:1/a.qcow2");
        lab.file("spec.yaml", format!("name: app\nimage: '{url}'\n"));
        let lines = [
            format!("import-disk 101 '{url}' --storage local-lvm --yes -o json"),
            format!("volume download pve1/local '{url}' --yes"),
            format!("list nodes --url '{url}'"),
            format!("show '{url}'"),
            format!("show 101 '{url}'"),
            "create -f spec.yaml --yes".into(),
        ];
        for line in lines {
            let ran = lab.pvedeck(&line).run().never_says("hunter2");
            assert!(matches!(ran.code, Some(2 | 4)), "{line}: {}", ran.all());
        }
    }
    assert!(!stored(&lab).contains("hunter2") && lab.writes().is_empty());
}

#[test]
fn a_password_goes_to_one_of_several_profiles_only_when_that_one_is_named() {
    let (lab, prod) = (Lab::new(), Lab::new());
    let login = lab.sim.password_user();
    let profile = |name, Lab { sim, .. }: &Lab| {
        format!(
            "[profiles.{name}]\nurl = '{}'\nfingerprint = '{}'\nuser = '{}'\n",
            sim.url(),
            sim.fingerprint(),
            login.user
        )
    };
    lab.file(".config/pvedeck/config.toml", profile("lab", &lab) + &profile("prod", &prod));
    let all = || lab.unconfigured("list nodes --all-profiles").env("PVEDECK_PASSWORD", &login.password);
    all().run().exits(3).says("PVEDECK_PROFILE");
    assert_eq!(lab.sim.requests(), []);
    all().env("PVEDECK_PROFILE", "lab").run().exits(3).says("pve1");
    let elsewhere = prod.sim.url();
    lab.pvedeck(&format!("list nodes --insecure --url {elsewhere}")).run().exits(3);
    lab.pvedeck(&format!("login {elsewhere} --insecure --name new")).run().exits(2).says("one cluster only");
    assert!(
        prod.sim
            .requests()
            .iter()
            .all(|request| !request.path.contains("ticket") && !request.path.contains("resources"))
    );
}

#[test]
fn no_program_inherits_a_secret() {
    let lab = Lab::new();
    let others = "[profiles.other]\nurl = '127.0.0.1:1'\nuser = 'ann@pve'\nsecret_env = 'OTHER'\n[[command]]\nname = 'spy'\nrun = 'spy'";
    let secret = profile(&lab, &format!("secret_command = 'vault'\nssh_user = 'root'\n{others}"));
    let spy = "#!/bin/sh\nenv > \"$0.part\"; mv \"$0.part\" \"$0.env\"\n";
    lab.file("bin/vault", format!("{spy}echo {secret}"));
    let secrets =
        ["PVEDECK_TOKEN", "PVEDECK_PASSWORD", "PVEDECK_ROOT_PASSWORD", "PM_PASS", "PROXMOX_VE_API_TOKEN", "OTHER"];
    let runs = [
        ("run spy 100", "spy"),
        ("edit 101", "vi"),
        ("ssh pve1", "ssh"),
        ("web 100", "xdg-open"),
        ("list nodes", "vault"),
    ];
    for (line, program) in runs {
        if program != "vault" {
            lab.file(&format!("bin/{program}"), spy);
        }
        let run = lab.unconfigured(&format!("{line} --profile lab")).env("DISPLAY", ":9").env("HARMLESS", "kept");
        let mut terminal = secrets.iter().fold(run, |run, name| run.env(name, "hunter2")).on_terminal(100, 30);
        let seen = lab.home.path().join(format!("bin/{program}.env"));
        wait_until(program, || seen.exists());
        terminal.exits(0);
        let seen = std::fs::read_to_string(seen).unwrap();
        assert!(seen.contains("HARMLESS=kept") && !seen.contains("hunter2"), "{program}: {seen}");
    }
}

#[test]
fn only_its_owner_can_read_the_log_and_an_earlier_one() {
    let lab = Lab::new();
    let earlier = lab.file(".local/state/pvedeck/pvedeck.2020-01-01.log", "old");
    std::fs::set_permissions(&earlier, PermissionsExt::from_mode(0o644)).unwrap();
    lab.pvedeck("show 999").run().exits(2);
    let files = std::fs::read_dir(earlier.parent().unwrap()).unwrap().map(|entry| entry.unwrap().metadata().unwrap());
    let modes: Vec<_> = files.filter(|file| file.is_file()).map(|file| file.permissions().mode() & 0o777).collect();
    assert_eq!(modes, [0o600, 0o600]);
}
