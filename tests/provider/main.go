// A provider on crossplane-runtime, for the tests. It manages Widgets in the API group that it is given.
package main

import (
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/logging"
	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"
)

var (
	group       = flag.String("group", "", "the API group of Widgets")
	release     = flag.String("release", "", "what to report in each Widget's status.atProvider.release")
	webhookPort = flag.Int("webhook-port", 9443, "the port of the webhooks")
	metricsAt   = flag.String("metrics-bind-address", ":8080", "the address of the metrics")
	certsDir    = flag.String("certs-dir", os.Getenv("TLS_SERVER_CERTS_DIR"), "has tls.crt and tls.key")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run() error {
	if *group == "" {
		return fmt.Errorf("--group is required")
	}
	ctrl.SetLogger(klog.Background())
	stored := schema.GroupVersion{Group: *group, Version: "v1"}
	scheme := runtime.NewScheme()
	addWidgets(scheme, stored)
	if err := corev1.AddToScheme(scheme); err != nil {
		return err
	}
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:        scheme,
		Client:        client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.ConfigMap{}}}},
		Metrics:       metrics.Options{BindAddress: *metricsAt},
		WebhookServer: webhook.NewServer(webhook.Options{Port: *webhookPort, CertDir: *certsDir}),
	})
	if err != nil {
		return err
	}

	hooks := manager.GetWebhookServer()
	hooks.Register("/convert", conversion.NewWebhookHandler(scheme, conversion.NewRegistry()))
	hooks.Register("/validate", &admission.Webhook{Handler: admission.HandlerFunc(validate)})

	reconciler := managed.NewReconciler(manager, resource.ManagedKind(stored.WithKind("Widget")),
		managed.WithTypedExternalConnector[*Widget](configMaps{manager.GetClient()}),
		managed.WithLogger(logging.NewLogrLogger(ctrl.Log)),
		managed.WithDeterministicExternalName(true),
		// A ConfigMap is seen as soon as it is made, so a deletion need not wait for it.
		managed.WithCreationGracePeriod(0),
		// Tests that count writes need the provider to rest too.
		managed.WithPollInterval(time.Hour))
	err = ctrl.NewControllerManagedBy(manager).For(&Widget{}).
		WithEventFilter(resource.DesiredStateChanged()).Complete(reconciler)
	if err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}
