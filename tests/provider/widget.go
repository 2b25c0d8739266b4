// The managed resource. v1 is stored and has a color; v1alpha1 spells it colour, so only the webhook can convert it.

package main

import (
	"context"
	"encoding/json"

	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/conversion"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		xpv2.ManagedResourceSpec `json:",inline"`
		ForProvider              struct {
			Color string `json:"color"`
		} `json:"forProvider"`
	} `json:"spec"`
	Status Status `json:"status,omitzero"`
}

type OldWidget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		xpv2.ManagedResourceSpec `json:",inline"`
		ForProvider              struct {
			Colour string `json:"colour"`
		} `json:"forProvider"`
	} `json:"spec"`
	Status Status `json:"status,omitzero"`
}

type Status struct {
	xpv2.ManagedResourceStatus `json:",inline"`
	AtProvider                 struct {
		Release string `json:"release,omitempty"`
	} `json:"atProvider,omitzero"`
}

type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Widget `json:"items"`
}

func addWidgets(scheme *runtime.Scheme, stored schema.GroupVersion) {
	scheme.AddKnownTypes(stored, &Widget{}, &WidgetList{})
	metav1.AddToGroupVersion(scheme, stored)
	scheme.AddKnownTypeWithName(schema.GroupVersionKind{Group: stored.Group, Version: "v1alpha1", Kind: "Widget"}, &OldWidget{})
}

func (w *Widget) SetConditions(c ...xpv2.Condition)                { w.Status.SetConditions(c...) }
func (w *Widget) GetCondition(t xpv2.ConditionType) xpv2.Condition { return w.Status.GetCondition(t) }
func (w *Widget) SetManagementPolicies(p xpv2.ManagementPolicies)  { w.Spec.ManagementPolicies = p }
func (w *Widget) GetManagementPolicies() xpv2.ManagementPolicies   { return w.Spec.ManagementPolicies }

func (w *Widget) SetWriteConnectionSecretToReference(r *xpv2.LocalSecretReference) {
	w.Spec.WriteConnectionSecretToReference = r
}

func (w *Widget) GetWriteConnectionSecretToReference() *xpv2.LocalSecretReference {
	return w.Spec.WriteConnectionSecretToReference
}

func (w *Widget) DeepCopyObject() runtime.Object     { return clone(w) }
func (w *OldWidget) DeepCopyObject() runtime.Object  { return clone(w) }
func (l *WidgetList) DeepCopyObject() runtime.Object { return clone(l) }

// clone stands in for generated code.
func clone[T any](original *T) *T {
	copied := new(T)
	text, err := json.Marshal(original)
	if err == nil {
		err = json.Unmarshal(text, copied)
	}
	if err != nil {
		panic(err)
	}
	return copied
}

func (*Widget) Hub() {}

func (old *OldWidget) ConvertTo(hub conversion.Hub) error {
	w := hub.(*Widget)
	w.ObjectMeta, w.Spec.ManagedResourceSpec, w.Status = old.ObjectMeta, old.Spec.ManagedResourceSpec, old.Status
	w.Spec.ForProvider.Color = old.Spec.ForProvider.Colour
	return nil
}

func (old *OldWidget) ConvertFrom(hub conversion.Hub) error {
	w := hub.(*Widget)
	old.ObjectMeta, old.Spec.ManagedResourceSpec, old.Status = w.ObjectMeta, w.Spec.ManagedResourceSpec, w.Status
	old.Spec.ForProvider.Colour = w.Spec.ForProvider.Color
	return nil
}

// validate is the admission webhook.
func validate(_ context.Context, request admission.Request) admission.Response {
	var w Widget
	if err := json.Unmarshal(request.Object.Raw, &w); err != nil {
		return admission.Denied(err.Error())
	}
	if w.Spec.ForProvider.Color == "invisible" {
		return admission.Denied("a Widget of " + *group + " cannot be invisible")
	}
	return admission.Allowed("")
}
