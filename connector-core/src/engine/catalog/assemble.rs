//! Builds a pipeline's parts from its settings, through the plugin registry.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use http::request::Parts;

use super::Catalog;
use super::addresses::Side;
use super::revision::{PipelineRevision, Runnable, StoredPipeline, source_timeout};
use super::secrets::{drop_secrets, hide_secrets};
use crate::engine::access::Caller;
use crate::engine::base::to_text;
use crate::error::Problems;
use crate::model::{Digest, Failure, FormatSpec, MappingStamp, PipelineSpec, PluginSpec};
use crate::plugin::{BuildContext, Factories, Role};
use crate::reader::Reader;
use crate::transport::{Layout, only_streams};
use crate::verifier::{Pushed, Refusal, Verified, Verifier};
use crate::{Authenticator, Deliverer, Error, ErrorKind, Result, Transport};

/// Stands in for a verifier or an authenticator whose secret could not be had.
pub(crate) struct MissingSecret(String);

impl MissingSecret {
    pub(crate) fn in_preview() -> Self {
        Self("a preview has no secrets".to_owned())
    }
}

#[async_trait]
impl Verifier for MissingSecret {
    async fn verify(&self, _: &Pushed<'_>) -> Result<Verified, Refusal> {
        Err(Refusal::Unavailable(self.0.clone()))
    }
}

#[async_trait]
impl Authenticator for MissingSecret {
    async fn authorize(&self, _: &mut Parts) -> Result<(), Failure> {
        Err(Failure::blocked(&self.0))
    }
}

struct Assembly<'a> {
    catalog: &'a Catalog,
    spec: &'a PipelineSpec,
    tenants_sides: &'a BTreeSet<Side>,
    problems: Problems,
    lacking: Problems,
}

impl Assembly<'_> {
    fn turn_to(&self, side: Side, context: &mut BuildContext) {
        let allowed = &self.catalog.tenant_networks;
        context.tenant_networks = self.tenants_sides.contains(&side).then(|| allowed.clone());
    }

    /// `None` if its settings are wrong. With a stand-in, a secret that cannot be had is noted as lacking instead.
    async fn part<T: ?Sized>(
        &mut self,
        (path, role, factories): (&str, Role, &Factories<T>),
        plugin: Option<&PluginSpec>,
        context: &BuildContext,
        stand_in: Option<fn(MissingSecret) -> Arc<T>>,
    ) -> Result<Option<Arc<T>>> {
        let Some(plugin) = plugin else { return Ok(None) };
        let kind = self.catalog.plugins.kind(role, &plugin.kind);
        let settings = self.catalog.keys.vault.reveal(self.spec, path, plugin, kind).await;
        match (settings.map_err(|error| error.under(path)), stand_in) {
            (Err(error), Some(stand_in)) => {
                let reason = error.to_string();
                self.lacking.take::<()>(Err(error))?;
                Ok(Some(stand_in(MissingSecret(reason))))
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
        let factories = (path, Role::Authenticator, &self.catalog.plugins.authenticators);
        context.authenticator = self.part(factories, authentication, &context, Some(|it| Arc::new(it))).await?;
        Ok(context)
    }

    async fn transport(&mut self, mut context: BuildContext) -> Result<Option<Arc<dyn Transport>>> {
        let spec = self.spec;
        let plugins = &self.catalog.plugins;
        let source = &spec.transport;
        context.timeout = source_timeout(spec);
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
        let hint = format!("`{kind}` has no webhook; remove this, or use `kind: webhook`");
        self.problems.require(takes_pushes, "transport.verify", hint);
        let streams = only_streams(&*transport);
        let for_fetching = [
            ("transport.interval", source.interval.is_some(), false),
            ("transport.records_path", source.records_path.is_some(), false),
            ("transport.max_pages", source.max_pages.is_some(), true),
            ("transport.reread_every", source.reread_every.is_some(), true),
        ];
        for (key, set, needs_pages) in for_fetching {
            self.problems.require(!set || transport.fetches(), key, format!("`{kind}` does not fetch; remove this"));
            self.problems.require(!(set && needs_pages && streams), key, format!("`{kind}` is a stream; remove this"));
        }
        let layout = transport.layout();
        let is_read_whole = transport.fetches() && !streams && layout.drop_folder.is_none();
        let hint = format!("`{kind}` never reads all that its source has; remove this, and see `withdrawn_when`");
        self.problems.require(!spec.withdraw_missing || is_read_whole, "withdraw_missing", hint);
        self.refuse_idle_settings(&layout, &context)?;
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
        let follows = spec.follows().is_some();
        let found = "the transport says where the records are";
        for (key, is_idle, why) in [
            ("authentication", is_login && is_unused, "this kind of transport does not use it"),
            ("transport.records_path", has_own_path && layout.is_fixed, found),
            ("records_path", spec.records_path.is_some() && reads_tables, "each row of a table is a record"),
            ("transport.records_path", has_own_path && reads_tables, "each row of a table is a record"),
            ("records_path", spec.records_path.is_some() && follows, "a follower is given records; use `each`"),
            ("version_path", spec.version_path.is_some() && follows, "the followed pipeline decides the order"),
            ("each.id_path", spec.each.iter().any(|each| each.id_path.is_some()) && follows, "the parent has its id"),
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
            true => self.catalog.trial_signer(self.spec.tenant_name()).await?,
            false => self.catalog.signer_of(self.spec.tenant_name()).await?,
        };
        let factories = ("delivery", Role::Deliverer, &self.catalog.plugins.deliverers);
        self.part(factories, Some(&delivery.plugin), &context, None).await
    }
}

impl Catalog {
    pub(crate) fn build_context(&self, spec: &PipelineSpec, caller: &Caller) -> BuildContext {
        let mut spec = spec.clone();
        drop_secrets(&mut spec, &self.plugins);
        BuildContext {
            clock: self.base.clock.clone(),
            limits: self.base.limits,
            allow_link_local: self.allow_link_local,
            by_tenant: !caller.is_administrator(),
            ..BuildContext::new(spec)
        }
    }

    pub(super) async fn assemble_stored(&self, pipeline: &PipelineRevision) -> Result<Runnable> {
        pipeline.require_in_use(ErrorKind::Disabled)?;
        let context = self.build_context(&pipeline.stored.spec, &Caller::PROGRAM);
        self.assemble(&pipeline.stored, context).await.map_err(|error| error.in_pipeline(&pipeline.spec.slug))
    }

    /// What the transport says of its source, if it can be built with no secret.
    pub(crate) fn bare_layout(&self, pipeline: &PipelineRevision) -> Option<Layout> {
        let mut context = self.build_context(&pipeline.spec, &Caller::PROGRAM);
        context.timeout = source_timeout(&pipeline.spec);
        context.verifier = Some(Arc::new(MissingSecret::in_preview()));
        context.authenticator = Some(Arc::new(MissingSecret::in_preview()));
        let source = &context.spec.transport.plugin;
        let transport = self.plugins.transports.build(&source.kind, &source.settings, &context).ok();
        transport.filter(|_| pipeline.stored.from_code.is_none()).map(|transport| transport.layout())
    }

    /// The reader alone, if it can be had without the other parts.
    pub(crate) fn bare_reader(&self, pipeline: &PipelineRevision) -> Option<Arc<Reader>> {
        let context = self.build_context(&pipeline.spec, &Caller::PROGRAM);
        Reader::new(&pipeline.spec, &self.bare_layout(pipeline)?, None, &self.plugins, &context).ok().map(Arc::new)
    }

    /// Builds every part, and names every wrong setting that it meets.
    pub(super) async fn assemble(&self, stored: &StoredPipeline, context: BuildContext) -> Result<Runnable> {
        let spec = &stored.spec;
        let in_code = match (&stored.from_code, self.in_code.get(&spec.slug)) {
            (Some(_), None) => return Err(Error::setting("", "it is implemented in the code of another program")),
            (from_code, pipeline) => from_code.as_ref().and(pipeline),
        };
        let problems = Problems::default();
        let lacking = Problems::default();
        let mut assembly = Assembly { catalog: self, spec, tenants_sides: &stored.tenants_sides, problems, lacking };
        let (transport, deliverer) = match in_code {
            Some(pipeline) => (Some(pipeline.transport()), Some(pipeline.deliverer())),
            None => (assembly.transport(context.clone()).await?, assembly.deliverer(context.clone()).await?),
        };
        let Assembly { mut problems, lacking, .. } = assembly;
        let layout = transport.as_ref().map(|transport| transport.layout()).unwrap_or_default();
        let splitter = in_code.and_then(|pipeline| pipeline.splitter());
        let reader = problems.take(Reader::new(spec, &layout, splitter, &self.plugins, &context))?;
        let transformer = problems.take(self.transformer(spec, in_code, &context).await)?;

        let (Some(transport), Some(reader), Some(transformer), Some(deliverer), true) =
            (transport, reader, transformer, deliverer, problems.is_empty())
        else {
            return Err(problems.into_error());
        };
        let mut public = spec.clone();
        hide_secrets(&mut public);
        let target = Digest::of(to_text(&(&spec.sender, &spec.register, &public.delivery.plugin)));
        let profile = spec.mapping.as_ref().and_then(|it| it.profile.clone()).filter(|name| *name != spec.slug);
        let version = transformer.version().unwrap_or(stored.mapping_version);
        // Without filters it is the same as those that are stored.
        let filters = [("when", &spec.when), ("withdrawn_when", &spec.withdrawn_when)];
        let filters = String::from_iter(filters.iter().filter(|(_, filter)| filter.is_some()).map(to_text));
        let route = Digest::of(to_text(&(target, &profile, version, &spec.row_annotations)) + &filters).short();
        let mapping = MappingStamp { profile, version, route };
        Ok(Runnable {
            transport,
            reader: Arc::new(reader),
            transformer,
            deliverer,
            mapping,
            target,
            lacking: lacking.finish().err(),
            drift: Mutex::default(),
        })
    }
}
