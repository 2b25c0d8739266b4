// A Widget's external resource is a ConfigMap beside it, which takes the rights that every provider is given.

package main

import (
	"context"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type configMaps struct{ kube client.Client }

func configMap(w *Widget) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: meta.GetExternalName(w) + "." + *group},
		Data:       map[string]string{"color": w.Spec.ForProvider.Color},
	}
}

func (c configMaps) Connect(context.Context, *Widget) (managed.TypedExternalClient[*Widget], error) {
	return c, nil
}

func (configMaps) Disconnect(context.Context) error { return nil }

func (c configMaps) Observe(ctx context.Context, w *Widget) (managed.ExternalObservation, error) {
	var found corev1.ConfigMap
	if err := c.kube.Get(ctx, client.ObjectKeyFromObject(configMap(w)), &found); err != nil {
		return managed.ExternalObservation{}, client.IgnoreNotFound(err)
	}
	w.Status.AtProvider.Release = *release
	w.SetConditions(xpv2.Available())
	return managed.ExternalObservation{ResourceExists: true, ResourceUpToDate: found.Data["color"] == w.Spec.ForProvider.Color}, nil
}

func (c configMaps) Create(ctx context.Context, w *Widget) (managed.ExternalCreation, error) {
	return managed.ExternalCreation{}, c.kube.Create(ctx, configMap(w))
}

func (c configMaps) Update(ctx context.Context, w *Widget) (managed.ExternalUpdate, error) {
	return managed.ExternalUpdate{}, c.kube.Update(ctx, configMap(w))
}

func (c configMaps) Delete(ctx context.Context, w *Widget) (managed.ExternalDelete, error) {
	return managed.ExternalDelete{}, client.IgnoreNotFound(c.kube.Delete(ctx, configMap(w)))
}
