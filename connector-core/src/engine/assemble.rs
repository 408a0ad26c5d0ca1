//! Builds a pipeline's parts from its settings, through the plugin registry.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use http::request::Parts;

use super::Connector;
use super::addresses::Side;
use super::catalog::secrets::{Editor, drop_secrets, redact};
use super::catalog::{Entry, Stored};
use super::documents::to_text;
use super::shape::Shaper;
use crate::error::Problems;
use crate::mapper::Drift;
use crate::model::{AsOf, Digest, Failure, FormatSpec, MappingStamp, PipelineSpec, PluginSpec};
use crate::plugin::{BuildContext, Factories, Role};
use crate::reader::Reader;
use crate::transport::Layout;
use crate::verifier::{Pushed, Refusal, Verified, Verifier};
use crate::{Authenticator, Deliverer, Error, ErrorKind, Result, Transport};

/// How long a source gets for one answer, unless the pipeline says otherwise.
pub(super) const SOURCE_TIMEOUT: Duration = Duration::from_secs(60);

/// The parts of one revision of a pipeline.
pub(super) struct Runnable {
    pub(super) transport: Arc<dyn Transport>,
    pub(super) reader: Arc<Reader>,
    pub(super) shaper: Shaper,
    pub(super) deliverer: Arc<dyn Deliverer>,
    pub(super) mapping: MappingStamp,
    /// A fingerprint of the sender, the register and the receiver.
    pub(super) target: Digest,
    /// A credential that could not be had. Whatever does not need it still works.
    pub(super) lacking: Option<Error>,
    pub(super) drift: Mutex<Option<(AsOf, Drift)>>,
}

/// Stands in for a verifier or an authenticator whose secret could not be had.
pub(super) struct Lacking(String);

impl Lacking {
    pub(super) fn in_preview() -> Self {
        Self("a preview has no secrets".to_owned())
    }
}

#[async_trait]
impl Verifier for Lacking {
    async fn verify(&self, _: &Pushed<'_>) -> Result<Verified, Refusal> {
        Err(Refusal::Unavailable(self.0.clone()))
    }
}

#[async_trait]
impl Authenticator for Lacking {
    async fn authorize(&self, _: &mut Parts) -> Result<(), Failure> {
        Err(Failure::blocked(&self.0))
    }
}

struct Assembly<'a> {
    connector: &'a Connector,
    spec: &'a PipelineSpec,
    tenants_sides: &'a BTreeSet<Side>,
    problems: Problems,
    lacking: Problems,
}

impl Assembly<'_> {
    fn turn_to(&self, side: Side, context: &mut BuildContext) {
        let allowed = &self.connector.shared.tenant_networks;
        context.tenant_networks = self.tenants_sides.contains(&side).then(|| allowed.clone());
    }

    /// `None` if its settings are wrong. With a stand-in, a secret that cannot be had is noted as lacking instead.
    async fn part<T: ?Sized>(
        &mut self,
        (path, role, factories): (&str, Role, &Factories<T>),
        plugin: Option<&PluginSpec>,
        context: &BuildContext,
        stand_in: Option<fn(Lacking) -> Arc<T>>,
    ) -> Result<Option<Arc<T>>> {
        let Some(plugin) = plugin else { return Ok(None) };
        let shared = &self.connector.shared;
        let settings = shared.vault.reveal(self.spec, path, plugin, shared.plugins.kind(role, &plugin.kind)).await;
        match (settings.map_err(|error| error.under(path)), stand_in) {
            (Err(error), Some(stand_in)) => {
                let reason = error.to_string();
                self.lacking.take::<()>(Err(error))?;
                Ok(Some(stand_in(Lacking(reason))))
            }
            (settings, _) => self.problems.take(settings.and_then(|settings| {
                factories.build(&plugin.kind, &settings, context).map_err(|error| error.under(path))
            })),
        }
    }

    async fn authenticated(
        &mut self,
        path: &str,
        peer: &PluginSpec,
        authentication: Option<&PluginSpec>,
        mut context: BuildContext,
    ) -> Result<BuildContext> {
        context.peer_url = peer.settings.0.get("url").and_then(|url| url.as_str()).map(str::to_owned);
        let factories = (path, Role::Authenticator, &self.connector.shared.plugins.authenticators);
        context.authenticator = self.part(factories, authentication, &context, Some(|it| Arc::new(it))).await?;
        Ok(context)
    }

    async fn transport(&mut self, mut context: BuildContext) -> Result<Option<Arc<dyn Transport>>> {
        let (spec, plugins) = (self.spec, &self.connector.shared.plugins);
        let source = &spec.transport;
        context.timeout = source.timeout.map_or(SOURCE_TIMEOUT, |span| span.0);
        self.turn_to(Side::Verifier, &mut context);
        let factories = ("transport.verify", Role::Verifier, &plugins.verifiers);
        let verifier = self.part(factories, source.verify.as_ref(), &context, Some(|it| Arc::new(it))).await?;
        if source.verify.is_some() && verifier.is_none() {
            return Ok(None);
        }
        self.turn_to(Side::Source, &mut context);
        context = self.authenticated("authentication", &source.plugin, spec.authentication.as_ref(), context).await?;
        context.verifier = verifier;
        let factories = ("transport", Role::Transport, &plugins.transports);
        let Some(transport) = self.part(factories, Some(&source.plugin), &context, None).await? else {
            return Ok(None);
        };

        let kind = &source.plugin.kind;
        let takes_pushes = source.verify.is_none() || transport.verifier().is_some();
        let mend = format!("`{kind}` has no webhook; remove this, or use `kind: webhook`");
        self.problems.require(takes_pushes, "transport.verify", mend);
        let for_fetching = [
            ("transport.interval", source.interval.is_some()),
            ("transport.records_path", source.records_path.is_some()),
            ("transport.max_pages", source.max_pages.is_some()),
            ("transport.reread_every", source.reread_every.is_some()),
        ];
        for (key, set) in for_fetching {
            self.problems.require(!set || transport.fetches(), key, format!("`{kind}` does not fetch; remove this"));
        }
        self.refuse_idle_settings(&transport.layout(), &context)?;
        Ok(Some(transport))
    }

    fn refuse_idle_settings(&mut self, layout: &Layout, context: &BuildContext) -> Result<()> {
        let spec = self.spec;
        let is_login = spec.authentication.as_ref().is_some_and(|login| login.kind != "none");
        // A transport that logs in keeps a handle of its own.
        let is_unused = context.authenticator.as_ref().is_some_and(|login| Arc::strong_count(login) == 1);
        let has_own_path = spec.transport.records_path.is_some();
        let has_path = has_own_path || layout.records_path.is_some() || layout.is_fixed;
        let only_fetches = spec.transport.verify.is_none();
        // A pipeline that takes tables may still be pushed JSON, and a `rest` source's path makes its pages JSON.
        let kind = spec.format.as_ref().and_then(|format| format.kind.as_deref());
        let reads_tables =
            matches!(kind, Some("csv" | "tsv" | "xlsx")) && spec.transport.plugin.kind == "folder" && only_fetches;
        let is_for_splitting = |it: &FormatSpec| it.kind.is_some() || it.settings.0.keys().any(|key| key != "decimal");
        let found = "the transport says where the records are";
        for (key, is_idle, why) in [
            ("authentication", is_login && is_unused, "this kind of transport does not use it"),
            ("transport.records_path", has_own_path && layout.is_fixed, found),
            ("records_path", spec.records_path.is_some() && reads_tables, "each row of a table is a record"),
            ("transport.records_path", has_own_path && reads_tables, "each row of a table is a record"),
            ("records_path", spec.records_path.is_some() && has_path && only_fetches, found),
            (
                "format",
                spec.format.as_ref().is_some_and(is_for_splitting) && layout.is_fixed && only_fetches,
                "the transport has a format of its own",
            ),
        ] {
            self.problems.take(context.refuse_idle(key, is_idle, why))?;
        }
        Ok(())
    }

    async fn deliverer(&mut self, mut context: BuildContext) -> Result<Option<Arc<dyn Deliverer>>> {
        let delivery = &self.spec.delivery;
        let authentication = delivery.authentication.as_ref();
        self.turn_to(Side::Receiver, &mut context);
        let mut context =
            self.authenticated("delivery.authentication", &delivery.plugin, authentication, context).await?;
        context.signer = match context.is_saving {
            true => self.connector.trial_signer(self.spec.tenant_name()).await?,
            false => self.connector.signer_of(self.spec.tenant_name()).await?,
        };
        let factories = ("delivery", Role::Deliverer, &self.connector.shared.plugins.deliverers);
        self.part(factories, Some(&delivery.plugin), &context, None).await
    }
}

impl Connector {
    pub(super) fn build_context(&self, spec: &PipelineSpec, editor: Editor) -> BuildContext {
        let mut spec = spec.clone();
        drop_secrets(&mut spec, &self.shared.plugins);
        BuildContext {
            clock: self.shared.clock.clone(),
            limits: self.shared.limits,
            allow_link_local: self.shared.allow_link_local,
            by_tenant: editor == Editor::Tenant,
            ..BuildContext::new(spec)
        }
    }

    pub(super) fn editor(&self) -> Editor {
        if self.tenant.is_some() { Editor::Tenant } else { Editor::Administrator }
    }

    pub(super) async fn assemble_stored(&self, entry: &Entry) -> Result<Runnable> {
        let slug = &entry.spec.slug;
        if entry.stored.retired {
            return Err(Error::new(ErrorKind::Disabled, format!("`{slug}` is retired; apply it again to revive it")));
        }
        let context = self.build_context(&entry.stored.spec, Editor::Administrator);
        self.assemble(&entry.stored, context).await.map_err(|error| error.in_pipeline(slug))
    }

    /// What the transport says of its source, if it can be built with no secret.
    pub(super) fn bare_layout(&self, entry: &Entry) -> Option<Layout> {
        let mut context = self.build_context(&entry.spec, Editor::Administrator);
        context.timeout = entry.spec.transport.timeout.map_or(SOURCE_TIMEOUT, |span| span.0);
        context.verifier = Some(Arc::new(Lacking::in_preview()));
        context.authenticator = Some(Arc::new(Lacking::in_preview()));
        let source = &context.spec.transport.plugin;
        let transport = self.shared.plugins.transports.build(&source.kind, &source.settings, &context).ok();
        transport.filter(|_| entry.stored.from_code.is_none()).map(|transport| transport.layout())
    }

    /// The reader alone, if it can be had without the other parts.
    pub(super) fn bare_reader(&self, entry: &Entry) -> Option<Arc<Reader>> {
        let context = self.build_context(&entry.spec, Editor::Administrator);
        Reader::new(&entry.spec, &self.bare_layout(entry)?, None, &self.shared.plugins, &context).ok().map(Arc::new)
    }

    /// Builds every part, and names every wrong setting that it meets.
    pub(super) async fn assemble(&self, stored: &Stored, context: BuildContext) -> Result<Runnable> {
        let spec = &stored.spec;
        let in_code = match (&stored.from_code, self.shared.in_code.get(&spec.slug)) {
            (Some(_), None) => return Err(Error::setting("", "it is implemented in the code of another program")),
            (from_code, pipeline) => from_code.as_ref().and(pipeline),
        };
        let (problems, lacking) = Default::default();
        let mut assembly = Assembly { connector: self, spec, tenants_sides: &stored.tenants_sides, problems, lacking };
        let (transport, deliverer) = match in_code {
            Some(pipeline) => (Some(pipeline.transport()), Some(pipeline.deliverer())),
            None => (assembly.transport(context.clone()).await?, assembly.deliverer(context.clone()).await?),
        };
        let Assembly { mut problems, lacking, .. } = assembly;
        let layout = transport.as_ref().map(|transport| transport.layout()).unwrap_or_default();
        let splitter = in_code.and_then(|pipeline| pipeline.splitter());
        let reader = problems.take(Reader::new(spec, &layout, splitter, &self.shared.plugins, &context))?;
        let shaper = problems.take(self.shaper(spec, in_code, &context).await)?;

        let (Some(transport), Some(reader), Some(shaper), Some(deliverer), true) =
            (transport, reader, shaper, deliverer, problems.is_empty())
        else {
            return Err(problems.into_error());
        };
        let mut public = spec.clone();
        redact(&mut public);
        let target = Digest::of(to_text(&(&spec.sender, &spec.register, &public.delivery.plugin)));
        let profile = spec.mapping.as_ref().and_then(|it| it.profile.clone()).filter(|name| *name != spec.slug);
        let version = shaper.version().unwrap_or(stored.mapping_version);
        let route = Digest::of(to_text(&(target, &profile, version, &spec.row_annotations))).short();
        let mapping = MappingStamp { profile, version, route };
        Ok(Runnable {
            transport,
            reader: Arc::new(reader),
            shaper,
            deliverer,
            mapping,
            target,
            lacking: lacking.finish().err(),
            drift: Mutex::default(),
        })
    }
}
